import { RpcError, type Transport, Unreadable } from './wire.js';

/** How much of each end of an oversized message is kept, to find its id. */
const EDGE = 512;
const NEWLINE = 0x0a;

const ID = String.raw`"id"\s*:\s*(-?\d+|"[\w .:/-]*")`;
const PLAIN_MEMBER = String.raw`\s*"(?:jsonrpc|method)"\s*:\s*"[^"\\]*"\s*`;
// Both are anchored to the outermost braces, so an `id` inside the payload never matches.
const LEADING_ID = new RegExp(String.raw`^\s*\{(?:${PLAIN_MEMBER},)*\s*${ID}\s*,`);
const TRAILING_ID = new RegExp(String.raw`,\s*${ID}\s*(?:,${PLAIN_MEMBER})*\}\s*$`);

type Receiver = Pick<Transport, 'onmessage' | 'onerror'>;

/** Gathers one message at a time from its pieces, and never holds more than `maxBytes` of it. */
export class Frame {
  readonly #receiver: Receiver;
  readonly #maxBytes: number;
  #pieces: Buffer[] = [];
  #bytes = 0;
  #edges: { first: Buffer; last: Buffer } | undefined;

  constructor(receiver: Receiver, maxBytes: number) {
    this.#receiver = receiver;
    this.#maxBytes = maxBytes;
  }

  add(piece: Buffer): void {
    this.#bytes += piece.length;
    this.#pieces.push(piece);
    if (this.#bytes <= this.#maxBytes) return;
    const held = Buffer.concat([this.#edges?.last ?? Buffer.alloc(0), ...this.#pieces.splice(0)]);
    this.#edges = {
      first: this.#edges?.first ?? Buffer.from(held.subarray(0, EDGE)),
      last: Buffer.from(held.subarray(-EDGE)),
    };
  }

  /** Adds a chunk of a stream in which each line is a message. */
  addLines(chunk: Buffer): void {
    let from = 0;
    for (let to = chunk.indexOf(NEWLINE); to !== -1; to = chunk.indexOf(NEWLINE, from)) {
      this.add(chunk.subarray(from, to));
      this.end();
      from = to + 1;
    }
    if (from < chunk.length) this.add(chunk.subarray(from));
  }

  /** Hands the message to the receiver, and begins the next. */
  end(): void {
    const [bytes, edges] = [this.#bytes, this.#edges];
    const text = Buffer.concat(this.#pieces.splice(0)).toString().trim();
    this.#bytes = 0;
    this.#edges = undefined;
    if (edges) this.#refuse(bytes, edges.first.toString(), edges.last.toString());
    else if (text) this.#parse(text, bytes);
  }

  #parse(text: string, bytes: number): void {
    let message: unknown;
    try {
      message = JSON.parse(text);
    } catch {
      this.#receiver.onerror?.(new Unreadable(RpcError.PARSE, 'The message is not JSON'));
      return;
    }
    this.#receiver.onmessage?.(message, { bytes });
  }

  #refuse(bytes: number, first: string, last: string): void {
    const id = (LEADING_ID.exec(first) ?? TRAILING_ID.exec(last))?.[1];
    const member = /"(result|error|method|params)"\s*:/.exec(first)?.[1];
    this.#receiver.onerror?.(
      new Unreadable(
        RpcError.INVALID_REQUEST,
        `The message has ${bytes} bytes, and the limit is ${this.#maxBytes}`,
        {
          id: id?.startsWith('"') ? id.slice(1, -1) : id === undefined ? undefined : Number(id),
          response: member === 'result' || member === 'error',
        },
      ),
    );
  }
}
