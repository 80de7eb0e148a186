import { runNamed } from '../faults/host.js';
import * as floods from './floods.js';
import { soak } from './soak.js';

await runNamed({ ...floods, soak });
