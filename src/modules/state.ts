import { EarshotError } from '../core/errors.js';
import { FRAMEWORK_SCOPE } from '../core/runtime.js';
import type { Store } from '../core/store.js';
import type { ModuleState } from './module.js';

export function moduleState(store: Store, module: string): ModuleState {
  const scope = FRAMEWORK_SCOPE;
  const kind = `module ${module}`;
  return {
    async get<T>(key: string) {
      const [value] = await store.lookup(scope, kind, [String(key)]);
      return structuredClone(value) as T | undefined;
    },
    async set(key, value) {
      const json = JSON.stringify(value);
      if (json === undefined)
        throw new EarshotError(
          'invalid-input',
          `Module "${module}" stored nothing: the value is not JSON. Use delete to remove one.`,
        );
      await store.commit([{ op: 'put', scope, kind, key: String(key), value: JSON.parse(json) }]);
    },
    delete: (key) => store.commit([{ op: 'delete', scope, kind, key: String(key) }]),
  };
}
