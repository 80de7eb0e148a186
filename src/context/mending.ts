import type { Conversation } from '../agent/conversation.js';
import type { MediaRule, Repairs } from '../agent/state.js';
import type { Block } from '../core/blocks.js';
import type { Objection } from '../core/membrane.js';
import { objectionIn } from './objections.js';
import { LEAST_ROOM } from './prompts.js';
import type { ContextWindow } from './window.js';

/** A shrunken window is this much of the request that was too long. */
const SHRINK = 0.7;

/**
 * The repairs of one request. Each changes how requests are built from now on, so that what the provider objected
 * to cannot block the agent. Where nothing helps, the cause lies elsewhere, and what was given up is taken back.
 */
export class Mending {
  readonly #conversation: Conversation;
  #tries = 0;
  /** The rules from before this request, and the guesses that are left. */
  #media: { before: readonly MediaRule[]; guesses: MediaRule[] } | undefined;

  constructor(conversation: Conversation) {
    this.#conversation = conversation;
  }

  /** Returns whether the request is worth making again. */
  answer(error: unknown, window: ContextWindow): boolean {
    const conversation = this.#conversation;
    const objection = objectionIn(error);
    if (!objection || this.#tries++ >= conversation.agent.limits.repairs) return false;
    const before = conversation.window.value;
    const hopeful = this.#mend(objection, window);
    if (conversation.window.value !== before) conversation.rewritten('repair');
    return hopeful;
  }

  #mend(objection: Objection, window: ContextWindow): boolean {
    switch (objection) {
      case 'too-long':
        return this.#shrink(window);
      case 'reasoning':
        return this.#unsign(window);
      case 'media':
        return this.#leaveOutMedia(window);
    }
  }

  #shrink({ tokens, style }: ContextWindow): boolean {
    const state = this.#conversation.window;
    const room = Math.floor(Math.min(tokens, style.room) * SHRINK);
    if (room >= LEAST_ROOM) state.update({ room });
    else if (state.value.room !== undefined) {
      state.update({ room: undefined, from: (state.value.summary?.through ?? 0) + 1, kept: [] });
    }
    return room >= LEAST_ROOM;
  }

  #unsign({ rows }: ContextWindow): boolean {
    const signed = rows.some(({ content }) => content.some(isSigned));
    if (signed) this.#repair({ reasoningThrough: this.#conversation.watermarks.end });
    return signed;
  }

  #leaveOutMedia(window: ContextWindow): boolean {
    const { watermarks, window: state } = this.#conversation;
    if (!this.#media) {
      const guesses = suspects(window, watermarks.answered);
      if (guesses.length === 0) return false;
      const oldest = window.rows[0]?.position ?? 0;
      const before = state.value.repairs?.media?.filter(({ last }) => last >= oldest) ?? [];
      this.#media = { before, guesses };
    }
    const { before, guesses } = this.#media;
    const guess = guesses.shift();
    this.#repair({ media: guess ? [...before, guess] : before });
    return guess !== undefined;
  }

  #repair(more: Repairs): void {
    const { window } = this.#conversation;
    window.update({ repairs: { ...window.value.repairs, ...more } });
  }
}

const isSigned = (block: Block) =>
  block.type === 'reasoning' || (block.type === 'tool-call' && block.providerData !== undefined);

const mediaIn = (content: readonly Block[]): number[] =>
  content.flatMap((block) =>
    block.type === 'tool-result' ? mediaIn(block.content) : 'data' in block ? block.data.length : [],
  );

/** An error does not say which attachment it means. The guesses are the largest, those that are new, and all. */
function suspects({ rows }: ContextWindow, answered: number): MediaRule[] {
  const media = rows.flatMap(({ position, content }) =>
    mediaIn(content).map((length) => ({ position, length })),
  );
  const [largest] = media.toSorted((a, b) => b.length - a.length);
  const last = media.at(-1)?.position;
  if (!largest || last === undefined) return [];
  const fresh = media.filter(({ position }) => position > answered);
  const guesses = [{ first: largest.position, last: largest.position, leastLength: largest.length }];
  if (fresh.length < media.length && fresh.some((each) => each !== largest))
    guesses.push({ first: answered + 1, last, leastLength: 0 });
  if (media.length > 1) guesses.push({ first: 1, last, leastLength: 0 });
  return guesses;
}
