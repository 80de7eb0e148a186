import { EarshotError, messageOf } from '../core/errors.js';
import { MembraneError } from '../core/membrane.js';
import { printable, quoted } from '../core/text.js';
import type { AgentFramework } from '../framework.js';
import type { StreamEvent } from '../intake/stream.js';
import type { Surroundings } from './command.js';

const REASON_CHARS = 1000;

/** Shows a chat: the answers on stdout, and all else as notes on stderr. */
export class ChatOutput {
  readonly forPerson: boolean;
  readonly #surroundings: Surroundings;
  readonly #speaker: string;
  readonly #json: boolean;
  #midLine = false;
  #answering = false;

  constructor(surroundings: Surroundings, agent: string, json = false) {
    this.#surroundings = surroundings;
    this.#json = json;
    this.forPerson = !json && surroundings.stdout.isTTY;
    this.#speaker = this.forPerson ? `${printable(agent)}> ` : '';
  }

  /** Notes what happens outside the answers. */
  follow(framework: AgentFramework): void {
    framework.on('speech', ({ agent, text }) => this.note(`${agent} says, unasked: ${text}`));
    framework.on('draft:held', ({ detail }) => this.note(`Text was held as a draft: ${detail}`));
    framework.on('approval:requested', ({ tool }) => this.note(`A call of ${tool} waits for approval.`));
    framework.on('request:retrying', ({ error, delayMs }) =>
      this.note(`Trying again in ${Math.ceil(delayMs / 1000)} s: ${messageOf(error)}`),
    );
    framework.on('error', ({ error }) => {
      // The answer's own failure is thrown to its reader.
      if (this.#answering && error instanceof EarshotError && error.code === 'turn-failed') return;
      this.note(error.message);
    });
  }

  async answer(events: AsyncIterable<StreamEvent>): Promise<void> {
    this.#answering = true;
    try {
      for await (const event of events) this.#show(event);
    } finally {
      this.#answering = false;
      this.#endLine();
    }
  }

  #show(event: StreamEvent): void {
    if (this.#json) this.#surroundings.print(JSON.stringify(event));
    else if (event.type === 'delta') this.#write(event.text);
    else if (event.type === 'retract') this.note('That text was taken back.');
    else if (event.type === 'tool') {
      if (event.status === 'started') this.note(`Calling ${event.name}.`);
      else if (event.isError) this.note(`The call of ${event.name} failed.`);
    } else if (event.incomplete)
      this.note(event.incomplete === 'limit' ? 'A limit cut the answer short.' : 'The provider refused.');
    else if (!event.text) this.note('The agent said nothing.');
  }

  /** It can quote the prompt, so no error's message has it. Whoever chats can read the history anyway. */
  noteProviderReason(error: unknown): void {
    const failed = error instanceof Error && error.cause;
    if (failed instanceof MembraneError && typeof failed.cause === 'string')
      this.note(`The provider said ${quoted(failed.cause, REASON_CHARS)}`);
  }

  note(text: string): void {
    this.#endLine();
    this.#surroundings.note(`-- ${printable(text)}`);
  }

  #endLine(): void {
    if (this.#midLine) this.#surroundings.stdout.write('\n');
    this.#midLine = false;
  }

  #write(delta: string): void {
    // A CRLF can be split between two deltas.
    const text = printable(delta.replaceAll('\r', ''));
    this.#surroundings.stdout.write(this.#midLine ? text : this.#speaker + text);
    this.#midLine = true;
  }
}
