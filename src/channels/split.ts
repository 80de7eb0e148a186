import { type CodeFence, fenceAfter } from '../core/code-fence.js';
import { EarshotError } from '../core/errors.js';
import { graphemes } from '../core/text.js';

/** Where a part may end, best first. Each can start only once in a run of spaces, which keeps it linear. */
const BREAKS = [
  /(?<=\S)[^\S\n]*\n[^\S\n]*\n/g,
  /(?<=\S)[^\S\n]*\n/g,
  // Not before a fence marker in mid-line, which would turn into a real one at the start of a part.
  /(?<=[.!?…]["')\]”’]?)[ \t]+(?![ \t]|```|~~~)|(?<=[。！？][」』）]?)(?![」』）。！？]|```|~~~)/g,
  /(?<=\S)[ \t]+(?![ \t]|```|~~~)/g,
];

/** How far past the limit to look, so as to recognise a break or a grapheme that lies right on it. */
const LOOKAHEAD = 8;

/** A fenced block: `start` and `end` take in the fence's own lines, and `body` is what lies between them. */
interface CodeBlock {
  start: number;
  end: number;
  opening: string;
  body: string;
  closing: string;
}

/**
 * Splits `text` into parts of at most `maxLength` UTF-16 units, none blank. Only whitespace at a cut is lost.
 * A code block stays whole if it fits in a part. Otherwise each part of it gets a fence of its own.
 */
export function splitText(text: string, maxLength: number): string[] {
  if (!(maxLength >= 1)) {
    throw new EarshotError('invalid-option', `No text fits a maxLength of ${maxLength}. Use 1 or more.`);
  }
  if (text.length <= maxLength) return text.trim() === '' ? [] : [text];
  return [...partsOf(text, Math.floor(maxLength), codeBlocksOf(text))];
}

function* partsOf(text: string, room: number, blocks: readonly CodeBlock[] = []): Generator<string> {
  // The first block that ends after the latest cut.
  let next = 0;
  for (let start = resumeAt(text, 0); start < text.length;) {
    let end = cutAt(text, start, room);
    let block = blocks[next];
    for (; block && block.start < end && block.end <= start + room; block = blocks[++next]) {
      end = Math.max(end, block.end);
    }
    if (block && block.start <= start) {
      yield* partsOfCode(text, block, room);
      end = block.end;
      next++;
    } else {
      end = Math.min(end, block?.start ?? end);
      const part = text.slice(start, end).trimEnd();
      if (part !== '') yield part;
    }
    start = resumeAt(text, end);
  }
}

function partsOfCode(text: string, block: CodeBlock, room: number): Iterable<string> {
  const fenced = (code: string) => `${block.opening}\n${code}\n${block.closing}`;
  const codeRoom = room - fenced('').length;
  // Fences that leave next to no room for code would multiply the posts.
  if (codeRoom < Math.max(2, room / 4)) return partsOf(text.slice(block.start, block.end), room);
  const parts = [...partsOf(block.body, codeRoom)];
  return parts.length === 0 ? [fenced('')] : parts.map(fenced);
}

/** The best end for a part that begins at `start`. It is always past `start`. */
function cutAt(text: string, start: number, room: number): number {
  if (start + room >= text.length) return text.length;
  const window = text.slice(start, start + room + LOOKAHEAD);
  for (const pattern of BREAKS) {
    const last = [...window.matchAll(pattern)].findLast(({ index }) => index <= room);
    if (last) return start + last.index;
  }
  const boundary = graphemes(window).containing(room)?.index;
  if (boundary) return start + boundary;
  // One grapheme fills the part. Only a room of 1 forces a cut through a surrogate pair.
  const inPair = (window.codePointAt(room - 1) ?? 0) > 0xffff;
  return start + (inPair && room > 1 ? room - 1 : room);
}

/** Skips the whitespace after a cut, but for the indentation of a new line. */
function resumeAt(text: string, cut: number): number {
  const word = /\S/g;
  word.lastIndex = cut;
  const found = word.exec(text)?.index;
  if (found === undefined) return text.length;
  const newline = text.slice(cut, found).lastIndexOf('\n');
  if (newline >= 0) return cut + newline + 1;
  return cut === 0 || text[cut - 1] === '\n' ? cut : found;
}

function codeBlocksOf(text: string): CodeBlock[] {
  const blocks: CodeBlock[] = [];
  let open: { fence: CodeFence; line: string; start: number } | undefined;
  let at = 0;
  const close = ({ line, start }: { line: string; start: number }, closing: string, end: number) => {
    blocks.push({ start, end, opening: line.trimEnd(), body: text.slice(start + line.length, at), closing });
  };
  for (const line of text.split('\n')) {
    const fence = fenceAfter(open?.fence, line);
    if (fence) open ??= { fence, line, start: at };
    else if (open) {
      const closing = line.trimEnd();
      close(open, closing, at + closing.length);
      open = undefined;
    }
    at += line.length + 1;
  }
  if (open) close(open, open.fence.marker, text.trimEnd().length);
  return blocks;
}
