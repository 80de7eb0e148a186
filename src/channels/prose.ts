import { type CodeFence, fenceAfter } from '../core/code-fence.js';

/** A run of prose with one addressee. With no `target` it is plain. */
export interface Segment {
  target?: string;
  text: string;
}

/** Two arrows count as three: text that is plainly meant for another room must not go to this one. */
const MARKER = /^[ \t]*(>>>?)([ \t]*)([^\s>]\S*)[ \t]*/;

const LABEL = /^#+[^#]/;
const ID = /^[\p{L}\p{N}_@&!+][\p{L}\p{N}_@#&!+.:/%-]*$/u;

/**
 * Cuts prose at the lines that begin with a marker. `isAddress` knows the `serverId:channelId` form.
 * A marker in a code fence is text, and so is one that names nothing like a channel, such as a Python prompt.
 */
export function parseProse(
  prose: string,
  routing: 'hybrid' | 'explicit',
  isAddress: (word: string) => boolean,
): Segment[] {
  if (!prose.includes('>>')) return [{ text: prose }];
  let segment: Segment = { text: '' };
  const segments = [segment];
  let fence: CodeFence | undefined;
  for (let line of prose.split(/(?<=\n)/)) {
    const [marker = '', arrows, gap, word] = (!fence && MARKER.exec(line)) || [];
    if (
      word &&
      (LABEL.test(word) ||
        isAddress(word) ||
        ((arrows === '>>>' || routing === 'explicit') && !gap && ID.test(word)))
    ) {
      segment = { target: word, text: '' };
      segments.push(segment);
      line = line.slice(marker.length);
    }
    segment.text += line;
    fence = fenceAfter(fence, line);
  }
  return segments;
}

/** Drops blank lines around text, and keeps the indent of its first line. */
export function trimLines(text: string): string {
  const first = text.search(/\S/);
  return first < 0 ? '' : text.slice(text.lastIndexOf('\n', first) + 1).trimEnd();
}
