import { aiSdkMembrane } from 'earshot';
import { model } from './ai-provider.ts';
import { earshotWith } from './earshot-runtime.ts';

export default earshotWith(aiSdkMembrane(model));
