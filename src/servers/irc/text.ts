import { graphemes, isBlank } from '../../core/text.js';

const LINE_BREAK = /[\n-\r\u0085\u2028\u2029]/;

/** A colour code takes its digits with it. */
const CONTROL = /\cC(?:\d\d?(?:,\d\d?)?)?|\cD(?:[\da-f]{6}(?:,[\da-f]{6})?)?|\p{Cc}/giu;

/** The server adds our `!user@host` to each line that it passes on, and may change it without a word. */
const MASK_BYTES = 100;

/** UTF-16 units that fit a line in any script: 3 bytes each, in three quarters of the least room. */
export const UNITS_PER_LINE = 75;

const encoder = new TextEncoder();

/** Without formatting, CTCP marks or any other control code. */
export const plain = (line: string): string => line.replaceAll('\t', '  ').replace(CONTROL, '');

/** The bytes of text that reach `target` whole, in a line of 512. */
export const roomFor = (nick: string, target: string): number =>
  512 - MASK_BYTES - Buffer.byteLength(`:${nick} PRIVMSG ${target} :\r\n`);

/**
 * `text` as plain lines of up to `room` bytes, none blank. Neighbours are joined with ` | ` where there would be
 * more than `most`. That is always enough for `most * UNITS_PER_LINE` units.
 */
export function toLines(text: string, room: number, most: number): string[] {
  const given = text
    .toWellFormed()
    .split(LINE_BREAK)
    .map((line) => plain(line).trimEnd())
    .filter((line) => line !== '');
  for (let size = Math.ceil(given.length / most); ; size *= 2) {
    const lines: string[] = [];
    for (let at = 0; at < given.length; at += size) {
      lines.push(...wrap(given.slice(at, at + size).join(' | '), room));
    }
    if (lines.length <= most || size >= given.length) return lines;
  }
}

function* wrap(line: string, room: number): Generator<string> {
  const bytes = new Uint8Array(room);
  for (let rest = line; rest !== '';) {
    const { read } = encoder.encodeInto(rest, bytes);
    const end = read === rest.length ? read : cutAt(rest.slice(0, read + 2), read, room);
    const part = rest.slice(0, end).trimEnd();
    if (!isBlank(part)) yield part;
    rest = rest.slice(end).trimStart();
  }
}

/** At a space, or else between graphemes, unless that leaves over a quarter of the room empty. */
function cutAt(text: string, fits: number, room: number): number {
  const cuts = [text.lastIndexOf(' ', fits), graphemes(text).containing(fits)?.index ?? 0];
  return cuts.find((cut) => cut > 0 && Buffer.byteLength(text.slice(0, cut)) >= room * 0.75) ?? fits;
}
