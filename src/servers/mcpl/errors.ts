import { RpcError } from '../mcp/rpc.js';
import type { Capability } from './capabilities.js';

const FEATURE_SET_DISABLED = -32001;
export const CAPABILITY_DENIED = -32002;
const UNKNOWN_FEATURE_SET = -32003;
export const CHANNEL_NOT_PERMITTED = -32017;
export const UNKNOWN_CHANNEL = -32023;

export const featureSetDisabled = (featureSet: string, reason?: string): RpcError =>
  new RpcError(FEATURE_SET_DISABLED, 'Feature set not enabled', { featureSet, reason });

export const capabilityDenied = (capability: Capability, reason?: string): RpcError =>
  new RpcError(CAPABILITY_DENIED, 'Capability denied', { capability, reason });

export const unknownFeatureSet = (featureSet: string): RpcError =>
  new RpcError(UNKNOWN_FEATURE_SET, 'Unknown feature set', { featureSet });

export const channelNotPermitted = (channelId: string): RpcError =>
  new RpcError(CHANNEL_NOT_PERMITTED, 'Channel not permitted', { channelId });

export const unknownChannel = (channelId: string): RpcError =>
  new RpcError(UNKNOWN_CHANNEL, 'Unknown channel', { channelId });
