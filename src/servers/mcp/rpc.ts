import { z } from 'zod';
import { Cancel } from '../../core/cancel.js';
import { after, type Clock } from '../../core/clock.js';
import { messageOf } from '../../core/errors.js';
import { NotSent, type RequestId, RpcError, type Transport, Unreadable } from './wire.js';

export { NotSent, RpcError };

export interface RequestOptions {
  /** 60 s by default. `Infinity` leaves it to `signal`. */
  timeoutMs?: number;
  signal?: AbortSignal;
}

interface Received {
  /** Absent for a notification. */
  readonly id: RequestId | undefined;
  /** Aborts when the peer cancels the request or the session ends. */
  readonly signal: AbortSignal;
}

/** Returns the result (`{}` if nothing), or throws an `RpcError`. Any other throw is reported, and answered with -32603. */
export type Handler = (params: unknown, received: Received) => unknown;

const REQUEST_MS = 60_000;
/** What a peer may have waiting in handlers. Past it, requests are refused and notifications dropped. */
const MOST_UNFINISHED = { count: 4096, bytes: 128 * 1024 * 1024 };
/** Unreadable messages in a row that end the session. */
const MOST_UNREADABLE = 1000;

const requestId = z.union([z.string(), z.number()]);
const envelope = z.object({
  jsonrpc: z.literal('2.0'),
  id: requestId.nullish(),
  method: z.string().optional(),
  params: z.custom<object | null>((params) => typeof params === 'object').optional(),
  result: z.unknown().optional(),
  error: z.object({ code: z.number(), message: z.string(), data: z.unknown().optional() }).nullish(),
});
const remains = z.looseObject({ id: requestId.optional().catch(undefined) }).catch({});
const cancellation = z.object({ requestId });

/**
 * One JSON-RPC session. Handlers are called synchronously in arrival order, and none waits for the one before.
 * Code that awaits a response runs later than the handlers of messages that came in the same chunk.
 */
export class Rpc {
  /** Cancelled, with the reason, when the session ends. */
  readonly ended = new Cancel();
  readonly transport: Transport;
  /** Called when the transport has trouble that may mean that the peer is gone. */
  onDoubt: (() => void) | undefined;
  readonly #clock: Clock;
  readonly #report: (error: unknown) => void;
  readonly #handlers = new Map<string, Handler>();
  readonly #awaited = new Map<RequestId, { resolve(result: unknown): void; reject(error: unknown): void }>();
  readonly #serving = new Map<RequestId, Cancel>();
  readonly #unfinished = { count: 0, bytes: 0 };
  readonly #reported = new Set<string>();
  #unreadable = 0;
  #nextId = 1;
  #closed: Promise<void> | undefined;

  /** The caller starts the transport. */
  constructor(transport: Transport, clock: Clock, report: (error: unknown) => void) {
    this.transport = transport;
    this.#clock = clock;
    this.#report = report;
    transport.onmessage = (message, extra) => this.#receive(message, extra?.bytes ?? 0);
    transport.onerror = (error) => (error instanceof Unreadable ? this.#refuse(error) : this.onDoubt?.());
    transport.onclose = (reason) => void this.close(reason ?? new Error('it closed the connection'));
    this.on('ping', () => ({}));
  }

  /** Sets the handler of a method, whether it comes as a request or as a notification. */
  on(method: string, handler: Handler): void {
    this.#handlers.set(method, handler);
  }

  /**
   * Rejects with the peer's `RpcError`, with `NotSent`, or with another error if the outcome is unknown.
   * The peer is told of a time-out or an abort.
   */
  request(method: string, params?: object, options: RequestOptions = {}): Promise<unknown> {
    const { timeoutMs = REQUEST_MS, signal } = options;
    if (this.ended.reason)
      return Promise.reject(new NotSent('The connection is closed, so nothing was sent.'));
    if (signal?.aborted) return Promise.reject(signal.reason);
    const id = this.#nextId++;
    return new Promise((resolve, reject) => {
      const settling = (settle: (value: unknown) => void) => (value: unknown) => {
        this.#awaited.delete(id);
        stopTimer();
        signal?.removeEventListener('abort', abort);
        settle(value);
      };
      const fail = settling(reject);
      const giveUp = (reason: unknown) => {
        fail(reason);
        // MCP forbids cancelling this one.
        if (method !== 'initialize') this.notify('notifications/cancelled', { requestId: id });
      };
      const abort = () => giveUp(signal?.reason);
      const late = () => giveUp(new Error(`${method} got no answer within ${timeoutMs / 1000} s`));
      const stopTimer = timeoutMs === Infinity ? () => {} : after(this.#clock, timeoutMs, late);
      signal?.addEventListener('abort', abort);
      this.#awaited.set(id, { resolve: settling(resolve), reject: fail });
      this.#send({ id, method, params }).catch(fail);
    });
  }

  /** Resolves once it is handed over. Never rejects: a transport that cannot send ends the session by itself. */
  notify(method: string, params?: object): Promise<void> {
    return this.#send({ method, params }).catch(() => {});
  }

  /** Fails what is awaited, aborts what is being served, and resolves once the transport is closed. */
  close(reason: Error): Promise<void> {
    if (!this.ended.reason) {
      this.ended.cancel(reason);
      // The reason stays out, since it may quote a child's stderr and a model may read this.
      const lost = new Error('The connection was lost before an answer came. It may have taken effect.');
      for (const { reject } of this.#awaited.values()) reject(lost);
      for (const cancel of this.#serving.values()) cancel.cancel(lost);
      this.#closed = this.transport.close().catch(this.#report);
    }
    return this.#closed ?? Promise.resolve();
  }

  async #send(message: object): Promise<void> {
    if (!this.ended.reason) await this.transport.send({ jsonrpc: '2.0', ...message });
  }

  #receive(message: unknown, bytes: number): void {
    if (this.ended.reason) return;
    const { data } = envelope.safeParse(message);
    if (!data || (data.method === undefined && !data.error && data.result === undefined)) {
      const known = remains.parse(message);
      const response = !('method' in known) && ('result' in known || 'error' in known);
      const fault = 'The message is not a JSON-RPC 2.0 request, notification or response';
      this.#refuse(new Unreadable(RpcError.INVALID_REQUEST, fault, { id: known.id, response }));
      return;
    }
    this.#unreadable = 0;
    const { method, params, result, error } = data;
    const id = data.id ?? undefined;
    if (method === 'notifications/cancelled') this.#cancel(params);
    else if (method !== undefined) void this.#serve(id, method, params ?? undefined, bytes);
    else if (id === undefined) return;
    else if (error) this.#awaited.get(id)?.reject(new RpcError(error.code, error.message, error.data));
    else this.#awaited.get(id)?.resolve(result);
  }

  #cancel(params: unknown): void {
    const { data } = cancellation.safeParse(params);
    if (data) this.#serving.get(data.requestId)?.cancel(new Error('The server cancelled its request.'));
  }

  async #serve(id: RequestId | undefined, method: string, params: unknown, bytes: number): Promise<void> {
    const handler = this.#handlers.get(method);
    const unfinished = this.#unfinished;
    if (!handler) return this.#answerError(id, new RpcError(RpcError.METHOD_NOT_FOUND, 'Method not found'));
    if (id !== undefined && this.#serving.has(id))
      return this.#answerError(
        id,
        new RpcError(RpcError.INVALID_REQUEST, 'A request with this id is still open'),
      );
    if (unfinished.count >= MOST_UNFINISHED.count || unfinished.bytes >= MOST_UNFINISHED.bytes) {
      this.#reportOnce('flood', 'It sends messages faster than they can be handled. The excess is refused.');
      return this.#answerError(
        id,
        new RpcError(RpcError.BUSY, 'Too many messages are waiting. Send it again later.'),
      );
    }
    const cancel = id === undefined ? this.ended : new Cancel();
    if (id !== undefined) this.#serving.set(id, cancel);
    unfinished.count++;
    unfinished.bytes += bytes;
    try {
      const returned = handler(params, {
        id,
        get signal() {
          return cancel.signal;
        },
      });
      // A handler that is done at once must not count as unfinished while the rest of its chunk is read.
      const result = returned instanceof Promise ? await returned : returned;
      if (id !== undefined && !cancel.reason) this.#send({ id, result: result ?? {} }).catch(() => {});
    } catch (error) {
      if (cancel.reason) return;
      if (error instanceof RpcError) return this.#answerError(id, error);
      this.#reportOnce(method, `Its ${method} could not be handled: ${messageOf(error)}`);
      this.#answerError(id, new RpcError(RpcError.INTERNAL, 'Internal error'));
    } finally {
      unfinished.count--;
      unfinished.bytes -= bytes;
      if (id !== undefined) this.#serving.delete(id);
    }
  }

  #refuse({ code, message, id, response }: Unreadable): void {
    if (this.ended.reason) return;
    this.#reportOnce(`unreadable ${code}`, `It sent a message that was skipped. ${message}.`);
    if (++this.#unreadable >= MOST_UNREADABLE)
      void this.close(new Error(`it sent ${MOST_UNREADABLE} unreadable messages in a row`));
    else if (!response) this.#answerError(id ?? null, new RpcError(code, message));
    else if (id !== undefined)
      this.#awaited
        .get(id)
        ?.reject(new Error(`The server answered, but its answer was skipped. ${message}.`));
  }

  /** A notification, which has no id, gets no answer. */
  #answerError(id: RequestId | null | undefined, { code, message, data }: RpcError): void {
    if (id !== undefined) this.#send({ id, error: { code, message, data } }).catch(() => {});
  }

  #reportOnce(kind: string, message: string): void {
    if (this.#reported.has(kind)) return;
    this.#reported.add(kind);
    this.#report(new Error(message));
  }
}
