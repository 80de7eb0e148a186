import { rethrowStopAsLoss } from '../core/call-failure.js';
import { Cancel } from '../core/cancel.js';
import { toJson } from '../core/payload.js';
import type { Runtime } from '../core/runtime.js';

type Method = (...input: unknown[]) => Promise<unknown>;

interface Methods<Name> {
  /** Called again if the process that had it was lost before it answered. */
  repeatable: Name[];
  once: Name[];
  /** Repeatable too. Where its conversation is loaded it acts in the caller's tick, without catching up first. */
  urgent?: Name[];
}

/** As an object, since JSON would turn an argument that was left out into `null`. */
interface Input {
  values: Record<number, unknown>;
  /** The argument that had a `signal`. */
  abortable: number;
}

const signalOf = (value: unknown): AbortSignal | undefined => {
  const signal: unknown = Reflect.get(Object(value), 'signal');
  return signal instanceof AbortSignal ? signal : undefined;
};

/** Options are read only after a wait, and their caller may have reused the object by then. */
const snapshot = (value: unknown): unknown => (value?.constructor === Object ? { ...value } : value);

/**
 * Among several processes, makes these methods of `target` run wherever their conversation is held. Each takes and
 * returns JSON, but for a `signal` among its options, and changes nothing before it has its conversation.
 */
export function forward<Target extends object>(
  runtime: Runtime,
  target: Target,
  { repeatable, once, urgent = [] }: Methods<keyof Target & string>,
  owner: string,
): void {
  const { calls, peers, lifecycle } = runtime;
  if (!calls || !peers) return;
  for (const name of [...repeatable, ...once, ...urgent]) {
    const method: Method = Reflect.get(target, name) as Method;
    const here = async (input: unknown[]) => {
      if (!lifecycle.refusal && !urgent.includes(name)) await peers.catchUp();
      return method.apply(target, input);
    };
    const there = calls.define<Input, unknown>(`${owner}.${name}`, ({ values, abortable }, { cancel }) => {
      const input = Object.assign([], values) as unknown[];
      if (abortable >= 0) input[abortable] = { ...Object(input[abortable]), signal: cancel.signal };
      return here(input).catch(rethrowStopAsLoss);
    });
    const send = async (holder: string, input: unknown[]) => {
      const abortable = input.findIndex(signalOf);
      const signal = signalOf(input[abortable]);
      signal?.throwIfAborted();
      const values = JSON.parse(toJson({ ...input }, 'input') ?? '{}');
      const cancel = new Cancel();
      const unlisten = cancel.follow(signal);
      const result = await there(holder, { values, abortable }, { cancel }).finally(unlisten);
      // The caller's next step must see what its call has changed. After a failure the next beat does this.
      await peers.catchUp().catch(() => {});
      return result;
    };
    const anywhere: Method = (...given) => {
      const input = given.map(snapshot);
      return calls.atHolder(
        () => here(input),
        (holder) => send(holder, input),
        !once.includes(name),
      );
    };
    Reflect.set(target, name, anywhere);
  }
}
