import { EarshotError, messageOf } from '../core/errors.js';
import { isBlank } from '../core/text.js';

/** Text or UTF-8 bytes, whole or in pieces that may end anywhere. */
export type TextSource =
  string | Uint8Array | Iterable<string | Uint8Array> | AsyncIterable<string | Uint8Array>;

const LONGEST_LINE = 128 * 1024 * 1024;

export const badLine = (number: number, why: string) =>
  new EarshotError('invalid-input', `Nothing was imported. Line ${number}: ${why}.`);

/** The value of each line that is not blank, with its number and length. */
export async function* jsonLines(
  source: TextSource,
): AsyncGenerator<[value: unknown, number: number, length: number]> {
  const decoder = new TextDecoder('utf-8', { fatal: true });
  let number = 1;
  let line = '';
  const decode = (piece?: string | Uint8Array) => {
    try {
      return typeof piece === 'string' ? piece : decoder.decode(piece, { stream: piece !== undefined });
    } catch {
      throw badLine(number, 'what follows from here is not UTF-8 text');
    }
  };
  const parse = (): [unknown, number, number] => {
    try {
      // `trim` takes off a byte-order mark too.
      return [JSON.parse(line.trim()), number, line.length];
    } catch (error) {
      throw badLine(number, `it is not JSON (${messageOf(error)})`);
    }
  };

  for await (const piece of typeof source === 'string' || source instanceof Uint8Array ? [source] : source) {
    const text = decode(piece);
    for (let start = 0; ; number++) {
      const end = text.indexOf('\n', start);
      line += text.slice(start, end < 0 ? undefined : end);
      if (line.length > LONGEST_LINE) throw badLine(number, `it has more than ${LONGEST_LINE} characters`);
      if (end < 0) break;
      if (!isBlank(line)) yield parse();
      line = '';
      start = end + 1;
    }
  }
  line += decode();
  if (!isBlank(line)) yield parse();
}
