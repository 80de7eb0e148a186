export type * from './core/blocks.js';
export type { Clock } from './core/clock.js';
export { type Destination, destinationKey } from './core/destination.js';
export { EarshotError, type ErrorCode } from './core/errors.js';
export type * from './core/membrane.js';
export { MembraneError } from './core/membrane.js';
export type * from './core/server.js';
export type * from './core/store.js';
export { type Tool, type ToolContext, type ToolOptions, tool } from './core/tool.js';
