import * as clock from './clock.js';
import * as disk from './disk.js';
import { runNamed } from './host.js';

await runNamed({ ...clock, ...disk });
