import type { Watermarks } from './watermarks.js';

export interface Watch {
  watermarks: Watermarks;
}

/** The watermarks that the host is looking at, which stay current while a conversation is unloaded and loaded again. */
export class Watched {
  readonly #watches = new Map<string, WeakRef<Watch>>();
  readonly #unwatch = new FinalizationRegistry<string>((scope) => {
    if (!this.#watches.get(scope)?.deref()) this.#watches.delete(scope);
  });

  watch(scope: string, watermarks: Watermarks): Watch {
    const known = this.update(scope, watermarks);
    if (known) return known;
    const watch = { watermarks };
    this.#watches.set(scope, new WeakRef(watch));
    this.#unwatch.register(watch, scope);
    return watch;
  }

  update(scope: string, watermarks: Watermarks): Watch | undefined {
    const watch = this.#watches.get(scope)?.deref();
    return watch && Object.assign(watch, { watermarks });
  }
}
