import type { Entrances, Exits } from './protocol.js';

/**
 * Gives a script its globals. This runs inside QuickJS, from its source text, so it can use nothing around it.
 * A script can tamper with all of it, and so no limit is kept here.
 */
export function guest(exits: Exits, toolNames: string): Entrances {
  const { parse, stringify } = JSON;
  const waiting = new Map<number, (ok: boolean, value: unknown) => void>();
  const timeouts = new Set<number>();

  function show(value: unknown): string {
    if (typeof value !== 'object' || value instanceof Error || value instanceof RegExp) return String(value);
    if (value instanceof Promise) return '[a promise: await it]';
    try {
      return stringify(value, (_, each) => {
        if (each instanceof Map || each instanceof Set) return [...each];
        return typeof each === 'bigint' || each instanceof Error ? String(each) : each;
      });
    } catch (error) {
      return `[not JSON: ${error}]`;
    }
  }

  function fail(error: unknown): void {
    exits.threw(stringify(show(error)), error instanceof Error ? String(error.stack) : '');
  }

  function call(name: string, input: unknown = {}): Promise<unknown> {
    // Made now, while the line of the call is on the stack.
    const error = new Error();
    return new Promise((resolve, reject) => {
      waiting.set(exits.call(name, stringify(input) ?? 'null'), (ok, value) =>
        ok ? resolve(value) : reject(Object.assign(error, { name: 'ToolError', message: value })),
      );
    });
  }

  function setTimeout(run: (...values: unknown[]) => void, ms?: number, ...values: unknown[]): number {
    const id = exits.timer(Number(ms));
    timeouts.add(id);
    waiting.set(id, () => timeouts.delete(id) && run(...values));
    return id;
  }

  const caller = (name: string) => (input: unknown) => call(name, input);
  const listed = Object.fromEntries(parse(toolNames).map((name: string) => [name, caller(name)]));
  const log = (...values: unknown[]) => exits.print(stringify(values.map(show).join(' ')));
  Object.assign(globalThis, {
    // A name that is not listed is called all the same, for a refusal that says more than "not a function".
    tools: new Proxy(listed, {
      get: (known, name) =>
        name in known || typeof name === 'symbol' || name === 'then' || name === 'toJSON'
          ? Reflect.get(known, name)
          : caller(name),
    }),
    console: { log, info: log, warn: log, error: log, debug: log },
    setTimeout,
    clearTimeout: (id: number) => void timeouts.delete(id),
    sleep: (ms: number) => new Promise((resume) => setTimeout(resume, ms)),
  });

  return {
    fail,
    run(main) {
      main()
        .then((value) => exits.returned(stringify(value === undefined ? '' : show(value))))
        .catch(fail);
    },
    answer(id, ok, json) {
      const settle = waiting.get(id);
      waiting.delete(id);
      settle?.(ok, json ? parse(json) : undefined);
    },
  };
}
