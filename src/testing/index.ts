export { checkRequest } from './check-request.js';
export { Latch } from './latch.js';
export { ManualClock } from './manual-clock.js';
export {
  type MishapOptions,
  MockChannelServer,
  type MockChannelServerOptions,
  type Post,
  type SayOptions,
} from './mock-channel-server.js';
export { MockMembrane, type MockMembraneOptions } from './mock-membrane.js';
export { RecordedRequest } from './recorded-request.js';
export type { Reply, Round } from './round.js';
