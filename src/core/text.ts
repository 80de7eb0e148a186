/** At most `length` UTF-16 units of `text`, with no surrogate pair split. */
export function head(text: string, length: number): string {
  if (text.length <= length) return text;
  const splitsPair = (text.codePointAt(length - 1) ?? 0) > 0xffff;
  const slice = text.slice(0, Math.max(0, splitsPair ? length - 1 : length));
  // A slice keeps all of `text` in memory, and so does a clone of one.
  return Buffer.from(slice, 'utf16le').toString('utf16le');
}

/** 0 for what is not JSON. */
export function jsonLength(value: unknown): number {
  try {
    return JSON.stringify(value)?.length ?? 0;
  } catch {
    return 0;
  }
}

let segmenter: Intl.Segmenter | undefined;

/** The characters of `text` as a reader counts them. Their tables take megabytes, so they load on first use. */
export function graphemes(text: string): Intl.Segments {
  segmenter ??= new Intl.Segmenter();
  return segmenter.segment(text);
}

/** The first `length` characters of `text` and `…`, with an emoji at the cut kept whole. */
export function abridge(text: string, length: number): string {
  if (text.length <= length) return text;
  let kept = '';
  let count = 0;
  // A character can be made endlessly long with combining marks, so the search is bounded too.
  for (const { segment } of graphemes(head(text, length * 16))) {
    if (count++ === length) break;
    kept += segment;
  }
  return kept.length === text.length ? text : `${kept}…`;
}

/** Somebody else's words as one short quoted line, which cannot pass for the text around it. */
export function quoted(text: string, length = 100): string {
  return JSON.stringify(abridge(text, length)).replace(/[\u0085\u2028\u2029]/g, ' ');
}

export const isBlank = (text: string): boolean => !/\S/.test(text);

export const plural = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

let stamped = { second: Number.NaN, text: '' };

/** An instant, to the second, as the model sees it. Formatting is slow, and most calls are about the same second. */
export function timestamp(at: number): string {
  const second = Math.floor(at / 1000);
  if (second !== stamped.second) stamped = { second, text: `${new Date(at).toISOString().slice(0, -5)}Z` };
  return stamped.text;
}

/** What a terminal would obey and not show: control characters but tab and newline, and direction overrides. */
const COMMANDS = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;

export function printable(text: string): string {
  return text
    .replaceAll('\r\n', '\n')
    .replace(COMMANDS, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
