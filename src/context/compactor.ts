import { brakeOn } from '../agent/brakes.js';
import { SUMMARY_KIND } from '../agent/branches.js';
import type { Conversation } from '../agent/conversation.js';
import { metered } from '../agent/metered.js';
import type { Summary } from '../agent/state.js';
import { textBlock } from '../core/blocks.js';
import { complete } from '../core/complete.js';
import { failure } from '../core/errors.js';
import { guarded } from '../core/guarded.js';
import { newId } from '../core/ids.js';
import { backOff } from '../core/limits.js';
import type { Row } from '../core/records.js';
import { head, isBlank } from '../core/text.js';
import { CHARS_PER_TOKEN } from '../core/tokens.js';
import { modelCompaction } from './model-compaction.js';
import { type Rendered, SHARE } from './render.js';
import { Transcript } from './transcript.js';
import type { ContextWindow } from './window.js';

/**
 * A summary is begun when the window is this full, and leaves this much of it word for word. It is put to use only
 * when the window has to move anyway, so it costs the prompt cache nothing more.
 */
const BEGIN_AT = 0.8;
const VERBATIM = 0.15;

/** The share of the window that one request for a summary reads, and how many such requests one summary may take. */
const CHUNK = 0.75;
const MOST_CHUNKS = 4;

type Progress = { writing: Promise<boolean> } | { failures: number; notBefore: number };

/** Has the older part of a window summarised ahead of need. No turn ever waits for that. */
export class Compactor {
  readonly #progress = new WeakMap<Conversation, Progress>();

  /** Begins a summary if one will be needed soon, or if the window has had to move without one. */
  consider(conversation: Conversation, window: ContextWindow): void {
    const { ready, summary, from } = conversation.window.value;
    const filling = window.tokens > window.style.room * BEGIN_AT;
    if (
      ready ||
      conversation.agent.config.compaction === false ||
      !(filling || from > (summary?.through ?? 0) + 1)
    )
      return;
    if (brakeOn(conversation.agent, conversation.runtime.clock.now())) return;
    const progress = this.#progress.get(conversation);
    if (progress && ('writing' in progress || progress.notBefore > conversation.runtime.clock.now())) return;
    this.#begin(
      conversation,
      window,
      filling ? window.cutLeaving(window.style.room * VERBATIM) : from - 1,
      false,
    ).catch(() => {});
  }

  /** Summarises all that has been answered, for the next request. Resolves with whether there was anything. */
  async compactNow(conversation: Conversation, load: () => Promise<ContextWindow>): Promise<boolean> {
    for (;;) {
      const { epoch } = conversation;
      const { answered } = conversation.watermarks;
      const window = await load();
      const progress = this.#progress.get(conversation);
      if (progress && 'writing' in progress) await progress.writing.catch(() => {});
      else if (conversation.epoch === epoch) {
        // A turn may have gone on while the window was loading, so the cut is by what was answered before.
        const written = await this.#begin(conversation, window, window.cutLeaving(0, answered), true);
        if (conversation.epoch === epoch) return written || hasten(conversation);
      }
      if (conversation.halted.reason) throw conversation.halted.reason;
    }
  }

  async #begin(
    conversation: Conversation,
    window: ContextWindow,
    cut: number,
    urgent: boolean,
  ): Promise<boolean> {
    // What the provider is refusing may be taken out again, so it must not get into a summary.
    const through = Math.min(cut, conversation.refusals.value?.since ?? Infinity);
    if (through <= (newest(conversation)?.through ?? 0)) return false;
    const before = this.#progress.get(conversation);
    const writing = this.#write(conversation, window, through, urgent);
    this.#progress.set(conversation, { writing });
    conversation.hold();
    try {
      const written = await writing;
      this.#progress.delete(conversation);
      return written;
    } catch (cause) {
      const failures = (before && 'failures' in before ? before.failures : 0) + 1;
      this.#progress.set(conversation, {
        failures,
        notBefore: conversation.runtime.clock.now() + backOff(failures),
      });
      const error = failure(
        'compaction-failed',
        'No summary was made. The history is intact, and it is tried again later',
        cause,
      );
      if (!urgent) conversation.report(error);
      throw error;
    } finally {
      conversation.release();
    }
  }

  async #write(
    conversation: Conversation,
    window: ContextWindow,
    through: number,
    urgent: boolean,
  ): Promise<boolean> {
    const { epoch, journal } = conversation;
    const previous = newest(conversation);
    const outdated = () => conversation.state !== 'active' || conversation.epoch !== epoch;
    let text = previous?.text;
    for (const chunk of await chunksOf(conversation, window, (previous?.through ?? 0) + 1, through)) {
      if (outdated()) return false;
      text = await summarize(conversation, window, text, chunk);
    }
    if (outdated()) return false;
    const summary: Summary = { id: newId(), text: text ?? '', through, previous: previous?.id };
    journal.put(SUMMARY_KIND, summary.id, summary);
    conversation.window.update({ ready: { summary, urgent } });
    conversation.announce('summary:ready', { through });
    await journal.commit();
    return true;
  }
}

const newest = ({ window }: Conversation) => window.value.ready?.summary ?? window.value.summary;

/** Has the next request use the summary that waits for a move. Returns whether there was one. */
async function hasten({ window, journal }: Conversation): Promise<boolean> {
  const { ready } = window.value;
  if (!ready || ready.urgent) return false;
  window.update({ ready: { ...ready, urgent: true } });
  await journal.commit();
  return true;
}

/** The rows between two positions in whole rounds, oldest first. Of a very long stretch, only the newest are read. */
async function chunksOf(
  { branch }: Conversation,
  window: ContextWindow,
  from: number,
  through: number,
): Promise<Rendered[][]> {
  const chunks: Rendered[][] = [];
  let tokens = Infinity;
  for await (const step of stepsBackward(branch.rowsBackward(from, through), window)) {
    const more = step.reduce((sum, item) => sum + item.tokens, 0);
    if (tokens + more > window.style.room * CHUNK) {
      if (chunks.length === MOST_CHUNKS) break;
      chunks.push([]);
      tokens = 0;
    }
    chunks.at(-1)?.push(...step);
    tokens += more;
  }
  return chunks.map((chunk) => chunk.reverse()).reverse();
}

/** Rows one by one, but results together with their calls. */
async function* stepsBackward(rows: AsyncIterable<Row>, window: ContextWindow): AsyncGenerator<Rendered[]> {
  const step: Rendered[] = [];
  for await (const row of rows) {
    step.push(window.render(row));
    if (row.kind !== 'results' || step.length > 1) yield step.splice(0);
  }
  if (step.length > 0) yield step;
}

async function summarize(
  conversation: Conversation,
  { style }: ContextWindow,
  previous: string | undefined,
  chunk: readonly Rendered[],
): Promise<string | undefined> {
  const { agent, origin, runtime, halted } = conversation;
  const maxTokens = Math.floor(Math.min(4000, style.room * SHARE.summary));
  const transcript = new Transcript();
  for (const item of chunk) transcript.add(item);
  transcript.end();
  const text = await guarded(runtime.clock, agent.limits.summaryMs, halted, (signal) =>
    (agent.config.compaction || modelCompaction).summarize({
      ...origin,
      previous: previous || undefined,
      messages: transcript.messages,
      maxTokens,
      signal,
      async complete(system, input) {
        const messages = [{ role: 'user' as const, content: [textBlock(input.toWellFormed())] }];
        const answer = await complete(
          metered(runtime, agent),
          { ...origin, system, messages, signal, purpose: 'summary' },
          agent.limits.responseChars,
        );
        conversation.emit('summary:usage', { usage: answer.usage });
        if (answer.reason === 'refusal') throw new Error('the provider refused');
        return answer.text;
      },
    }),
  );
  if (halted.reason) return undefined;
  if (typeof text !== 'string' || isBlank(text)) throw new Error('the summary was empty');
  return head(text, maxTokens * CHARS_PER_TOKEN);
}
