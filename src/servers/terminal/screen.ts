import { clearScreenDown, createInterface, cursorTo, type Interface, moveCursor } from 'node:readline';
import type { Readable, Writable } from 'node:stream';
import { printable } from '../../core/text.js';

const isTerminal = (stream: Readable | Writable) => 'isTTY' in stream && stream.isTTY === true;

/** A failed write is reported through its callback. This keeps it from being thrown as well. */
const ignore = () => {};

/** Reads lines, and prints above the one being typed. */
export class Screen {
  readonly #input: Readable;
  readonly #output: Writable;
  /** Set while a person is editing a line. */
  #editor: Interface | undefined;

  constructor(input: Readable, output: Writable) {
    this.#input = input;
    this.#output = output;
  }

  /** Returns nothing if the input is already over. */
  read(prompt: string): Interface | undefined {
    const input = this.#input;
    if (!input.readable) return undefined;
    if (!isTerminal(input) || !isTerminal(this.#output) || process.env.TERM === 'dumb') {
      return createInterface({ input, crlfDelay: Infinity });
    }
    const editor = createInterface({
      input,
      output: this.#output,
      terminal: true,
      prompt: printable(prompt),
    });
    editor.on('line', () => editor.prompt());
    editor.on('close', () => {
      this.#erase(editor);
      this.#editor = undefined;
    });
    editor.prompt();
    this.#editor = editor;
    return editor;
  }

  /** Lines after the first are indented, so that none can pass for another speaker's. Resolves with any error. */
  print(prefix: string, text: string): Promise<Error | null | undefined> {
    const editor = this.#editor;
    const lines = printable(prefix + text.trimEnd()).replace(/\n(?!\n)/g, '\n  ');
    // Redrawing the prompt first moves up as many rows as the typed line had, so leave it those.
    const padding = '\n'.repeat(editor ? this.#erase(editor) : 0);
    return new Promise((resolve) => {
      this.#output.write(`${lines}\n${padding}`, (error) => {
        if (error && this.#output.listenerCount('error', ignore) === 0) this.#output.once('error', ignore);
        resolve(error);
      });
      editor?.prompt(true);
    });
  }

  /** Returns how many rows the cursor moved up. */
  #erase(editor: Interface): number {
    const { rows } = editor.getCursorPos();
    moveCursor(this.#output, 0, -rows);
    cursorTo(this.#output, 0);
    clearScreenDown(this.#output);
    return rows;
  }
}
