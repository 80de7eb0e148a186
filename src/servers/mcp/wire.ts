export type RequestId = string | number;

/** Carries the messages of one session. The SDK's transports fit it too. */
export interface Transport {
  start(): Promise<void>;
  /** A rejection fails the request that `message` is. */
  send(message: object): Promise<void>;
  /** May be called at any moment, even during `start`. */
  close(): Promise<void>;
  setProtocolVersion?(version: string): void;
  onmessage?(message: unknown, extra?: { bytes?: number }): void;
  /** An `Unreadable` concerns one message. Any other error casts doubt on the session. */
  onerror?(error: Error): void;
  onclose?(reason?: Error): void;
}

/** A JSON-RPC error. A handler throws one to choose its answer, and a request rejects with the peer's. */
export class RpcError extends Error {
  static readonly PARSE = -32700;
  static readonly INVALID_REQUEST = -32600;
  static readonly METHOD_NOT_FOUND = -32601;
  static readonly INVALID_PARAMS = -32602;
  static readonly INTERNAL = -32603;
  static readonly BUSY = -32000;

  override readonly name = 'RpcError';
  readonly code: number;
  readonly data: unknown;

  constructor(code: number, message: string, data?: unknown) {
    super(message);
    this.code = code;
    this.data = data;
  }
}

/** A message that could not be read, with what is known of it. */
export class Unreadable extends Error {
  override readonly name = 'Unreadable';
  readonly code: number;
  readonly id: RequestId | undefined;
  readonly response: boolean;

  constructor(code: number, message: string, known: { id?: RequestId; response?: boolean } = {}) {
    super(message);
    this.code = code;
    this.id = known.id;
    this.response = known.response ?? false;
  }
}

/** The request never left, so it had no effect. After any other failure it may have had one. */
export class NotSent extends Error {
  override readonly name = 'NotSent';
}

/** What may wait for a peer that does not read, before its session is ended. */
export const MOST_UNSENT_BYTES = 64 * 1024 * 1024;
