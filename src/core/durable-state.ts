import { EarshotError } from './errors.js';
import { FRAMEWORK_SCOPE } from './runtime.js';
import type { Fence, Store } from './store.js';

/** JSON values of one module or server, which survive a restart. A change resolves once it is durable. */
export interface DurableState {
  get<T = unknown>(key: string): Promise<T | undefined>;
  set(key: string, value: unknown): Promise<void>;
  delete(key: string): Promise<void>;
}

/** `kind` names the owner, such as `module mail`. With a `fence`, it can be changed only while that holds. */
export function durableState(store: Store, kind: string, fence?: Fence): DurableState {
  const scope = FRAMEWORK_SCOPE;
  return {
    async get<T>(key: string) {
      const [value] = await store.lookup(scope, kind, [String(key)]);
      return structuredClone(value) as T | undefined;
    },
    async set(key, value) {
      const json = JSON.stringify(value);
      if (json === undefined) {
        throw new EarshotError(
          'invalid-input',
          `The ${kind} stored nothing: the value is not JSON. Use delete to remove one.`,
        );
      }
      await store.commit([{ op: 'put', scope, kind, key: String(key), value: JSON.parse(json) }], fence);
    },
    delete: (key) => store.commit([{ op: 'delete', scope, kind, key: String(key) }], fence),
  };
}
