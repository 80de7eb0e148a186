export const CAPABILITIES = [
  'tools',
  'pushEvents',
  'modelInfo',
  'inferenceRequest',
  'inferenceRequest.streaming',
  'inferenceLifecycle',
  'contextHooks.beforeInference.observe',
  'contextHooks.beforeInference.inject.system',
  'contextHooks.beforeInference.inject.beforeUser',
  'contextHooks.beforeInference.inject.afterUser',
  'channels.register',
  'channels.lifecycle',
  'channels.publish',
  'channels.incoming',
  'channels.streaming',
  'channels.acknowledge',
  'channels.typing',
] as const;

export type Capability = (typeof CAPABILITIES)[number];

export const isCapability = (path: unknown): path is Capability => CAPABILITIES.some((each) => each === path);

/** The capabilities that a pattern names. `*` stands for exactly one segment, and a parent names no child. */
export function matching(pattern: string): Capability[] {
  const wanted = pattern.split('.');
  return CAPABILITIES.filter((capability) => {
    const path = capability.split('.');
    return path.length === wanted.length && wanted.every((step, at) => step === '*' || step === path[at]);
  });
}

/** What this host tells servers that it implements. */
export const HOST_MANIFEST = {
  version: '0.5',
  pushEvents: true,
  contextHooks: { beforeInference: true },
  inferenceLifecycle: true,
  inferenceRequest: { streaming: true },
  modelInfo: true,
  channels: { register: true, lifecycle: true, publish: true, incoming: true, streaming: true, typing: true },
  featureSets: true,
  eventCoalescing: true,
};
