const END_OF_EVENT = /\n\r?\n/g;
/** Ends the part of an event that has been passed on, under a name that the SDK ignores. */
const DISCARD = Buffer.from('\nevent: discarded\n\n');

type Output = TransformStreamDefaultController<Uint8Array>;

interface Watcher {
  oversized(): void;
  /** Well or badly. */
  ended(): void;
}

/** The same response, less any message of more than `maxBytes`. A stream of events goes on after one. */
export function limitBody(response: Response, maxBytes: number, { oversized, ended }: Watcher): Response {
  if (!response.body) return response;
  const isStream = /^text\/event-stream/i.test(response.headers.get('content-type') ?? '');
  const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>({
    transform: (isStream ? limitEvents : limitWhole)(maxBytes, oversized),
  });
  response.body.pipeTo(writable).then(ended, ended);
  return new Response(readable, response);
}

function limitWhole(maxBytes: number, oversized: () => void) {
  let bytes = 0;
  return (chunk: Uint8Array, output: Output) => {
    bytes += chunk.length;
    if (bytes <= maxBytes) return output.enqueue(chunk);
    oversized();
    output.error(new Error('The response is too large.'));
  };
}

function limitEvents(maxBytes: number, oversized: () => void) {
  let bytes = 0;
  /** The end of the chunk before, since a blank line can lie across two. */
  let before = '';
  const pass = (piece: Uint8Array, output: Output) => {
    const discarding = bytes > maxBytes;
    bytes += piece.length;
    if (bytes <= maxBytes) output.enqueue(piece);
    else if (!discarding) {
      output.enqueue(DISCARD);
      oversized();
    }
  };
  return (chunk: Uint8Array, output: Output) => {
    const text = before + Buffer.from(chunk).toString('latin1');
    let from = 0;
    for (const match of text.matchAll(END_OF_EVENT)) {
      const to = match.index + match[0].length - before.length;
      if (to <= 0) continue;
      pass(chunk.subarray(from, to), output);
      bytes = 0;
      from = to;
    }
    if (from < chunk.length) pass(chunk.subarray(from), output);
    before = text.slice(-2);
  };
}
