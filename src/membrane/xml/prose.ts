import { type CodeFence, followFences } from '../../core/code-fence.js';
import { nextTag, spellsTag, unfinishedTag } from './markup.js';

/** A fence may be inside a list or a quotation, so any indentation will do. */
const fenceAfter = followFences(/^[\s>]*(?:(?:[-*+]|\d{1,9}[.)]) +)?(`{3,}|~{3,})(.*)$/s);

/**
 * Parts a stream into its prose and the markup, which runs from the first tag outside code to the end.
 * Each character is looked at a bounded number of times, and the parting does not depend on the chunks.
 */
export class ProseScanner {
  /** Set once the markup has begun. */
  markup: string | undefined;
  /** The fence that was open when this line began. */
  #fence: CodeFence | undefined;
  /** The line so far is `#passed + #held`. */
  #passed = '';
  #held = '';
  /** `#held` begins with a tag, and only the whole line tells whether that is in code. */
  #suspect = false;

  /** The characters taken in and not given back. */
  get kept(): number {
    return this.#held.length + (this.markup?.length ?? 0);
  }

  /** Returns the text that is now known to be prose. */
  push(chunk: string): string {
    let prose = '';
    for (const piece of chunk.split(/(?<=\n)/)) {
      if (this.markup !== undefined) {
        this.markup += piece;
        continue;
      }
      this.#held += piece;
      prose += piece.endsWith('\n') ? this.#endLine() : this.#pass();
    }
    return prose;
  }

  /** Returns the last of the prose. In a stream that was `cut`, even a lone `<` may have begun a tag. */
  end(cut: boolean): string {
    if (this.markup !== undefined) return '';
    const at = unfinishedTag(this.#held);
    if (at < 0) return this.#endLine();
    const rest = this.#held.slice(at);
    const begun = rest === '<' ? cut : spellsTag(rest);
    return this.#endLine(begun ? this.#passed.length + at : -1);
  }

  #pass(): string {
    if (this.#suspect) return '';
    const tag = nextTag(this.#held);
    this.#suspect = tag >= 0;
    const at = this.#suspect ? tag : unfinishedTag(this.#held);
    const prose = at < 0 ? this.#held : this.#held.slice(0, at);
    this.#held = this.#held.slice(prose.length);
    this.#passed += prose;
    return prose;
  }

  #endLine(unfinished = -1): string {
    const line = this.#passed + this.#held;
    const from = this.#passed.length;
    this.#passed = this.#held = '';
    this.#suspect = false;

    const at = this.#markupIn(line, unfinished);
    if (at < 0) {
      this.#fence = fenceAfter(this.#fence, line);
      return line.slice(from);
    }
    this.markup = line.slice(at);
    return line.slice(from, at);
  }

  #markupIn(line: string, unfinished: number): number {
    const first = nextTag(line);
    if (first < 0 && unfinished < 0) return -1;
    // A model may start its calls on the line of a closing fence.
    if (fenceAfter(this.#fence, this.#fence ? line.slice(0, first < 0 ? unfinished : first) : line))
      return -1;
    const at = nextTag(this.#fence ? line : withoutCodeSpans(line));
    return at < 0 ? unfinished : at;
  }
}

/** `line` with its inline code blanked out. A span ends at the next run of as many backticks. */
function withoutCodeSpans(line: string): string {
  const parts = line.split(/(`+)/);
  const last = new Map(parts.map((part, index) => [part, index]));
  let open: string | undefined;
  const blanked = parts.map((part, index) => {
    if (!part.startsWith('`')) return open ? ' '.repeat(part.length) : part;
    if (open === part) open = undefined;
    else if (!open && last.get(part) !== index) open = part;
    return part;
  });
  return blanked.join('');
}
