import type { StreamEvent } from '../../intake/stream.js';

export interface Shown {
  /** Sends text as it is written, so a browser has for a moment even what turns out private. Else a round at a time. */
  live?: boolean;
  /** Sends each call's input, which may hold what the user must not see. */
  toolInputs?: boolean;
}

const FINISH_REASONS = { refused: 'content-filter', limit: 'length' };

/** The server has run it, so the client must neither run it nor send its result back. */
const RUN_HERE = { providerExecuted: true, dynamic: true };

/**
 * Writes an answer in the AI SDK's UI message stream protocol. That can take back only a whole step, so the text of
 * each round begins a step, and nothing joins it while it can still be retracted.
 */
export class UiMessage {
  readonly #send: (chunk: object) => void;
  readonly #shown: Shown;
  /** The text that may yet be taken back. */
  #text = '';
  #step: 'none' | 'empty' | 'text' | 'tools' = 'none';
  readonly #running = new Set<string>();

  constructor(send: (chunk: object) => void, shown: Shown) {
    this.#send = send;
    this.#shown = shown;
    send({ type: 'start' });
  }

  add(event: StreamEvent): void {
    if (event.type === 'delta') this.#write(event.text);
    else if (event.type === 'retract') {
      // A caller who joined late got the earlier rounds in this step too.
      const kept = this.#text.slice(0, Math.max(0, this.#text.length - event.text.length));
      this.#dropText();
      this.#write(kept);
    } else if (event.type === 'done') {
      this.#keepText();
      this.#endStep();
      this.#send({
        type: 'finish',
        finishReason: event.incomplete ? FINISH_REASONS[event.incomplete] : 'stop',
      });
    } else if (event.status === 'started') this.#startCall(event.callId, event.name, event.input);
    else this.#endCall(event.callId, event.isError);
  }

  /** A stop or a broken store ends the stream with no retract, though the round's text is as void. */
  fail(errorText: string): void {
    this.#dropText();
    for (const callId of this.#running) this.#endCall(callId, true);
    this.#endStep();
    this.#send({ type: 'error', errorText });
  }

  #write(text: string): void {
    this.#text += text;
    if (this.#shown.live) this.#show(text);
  }

  #show(delta: string): void {
    if (!delta) return;
    if (this.#step === 'tools') this.#endStep();
    if (this.#step !== 'text') {
      this.#enter('text');
      this.#send({ type: 'text-start', id: 'text' });
    }
    this.#send({ type: 'text-delta', id: 'text', delta });
  }

  #keepText(): void {
    if (!this.#shown.live) this.#show(this.#text);
    this.#text = '';
    if (this.#step === 'text') this.#send({ type: 'text-end', id: 'text' });
  }

  #dropText(): void {
    this.#text = '';
    if (this.#step !== 'text') return;
    this.#send({ type: 'reset-step' });
    this.#step = 'empty';
  }

  #startCall(toolCallId: string, toolName: string, given: unknown): void {
    this.#keepText();
    this.#enter('tools');
    this.#running.add(toolCallId);
    const input = (this.#shown.toolInputs ? given : undefined) ?? {};
    this.#send({ type: 'tool-input-available', toolCallId, toolName, input, ...RUN_HERE });
  }

  #endCall(toolCallId: string, isError: boolean): void {
    // A caller who joined late has missed the start, and the client refuses an end without one.
    if (!this.#running.delete(toolCallId)) return;
    const outcome = isError
      ? { type: 'tool-output-error', errorText: 'The call failed.' }
      : { type: 'tool-output-available', output: null };
    this.#send({ ...outcome, toolCallId, ...RUN_HERE });
  }

  #enter(step: 'text' | 'tools'): void {
    if (this.#step === 'none') this.#send({ type: 'start-step' });
    this.#step = step;
  }

  #endStep(): void {
    if (this.#step !== 'none') this.#send({ type: 'finish-step' });
    this.#step = 'none';
  }
}
