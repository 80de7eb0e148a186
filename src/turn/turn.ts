import type { Conversation } from '../agent/conversation.js';
import type { Directory } from '../agent/directory.js';
import type { TurnState } from '../agent/state.js';
import type { Outbox } from '../channels/outbox.js';
import type { Rooms } from '../channels/rooms.js';
import type { Speech } from '../channels/speech.js';
import type { Typing } from '../channels/typing.js';
import type { Renders } from '../coalescer/renders.js';
import type { Compactor } from '../context/compactor.js';
import type { Prompt, Prompts } from '../context/prompts.js';
import { Cancel } from '../core/cancel.js';
import type { ContextSource } from '../core/context-source.js';
import type { Locus } from '../core/destination.js';
import type { Toolbox } from '../tools/toolbox.js';
import { ProgressFeed } from './progress.js';

/** The parts of the framework that a turn works with. */
export interface TurnParts {
  prompts: Prompts;
  toolbox: Toolbox;
  speech: Speech;
  outbox: Outbox;
  rooms: Rooms;
  directory: Directory;
  typing: Typing;
  compactor: Compactor;
  renders: Renders;
  contextSources: readonly ContextSource[];
}

/** A turn while it runs: its durable state, and what is only needed in memory. */
export class Turn {
  readonly id: string;
  readonly locus: Locus;
  readonly conversation: Conversation;
  readonly parts: TurnParts;
  readonly cancel = new Cancel();
  readonly progress: ProgressFeed;
  /** The host's JSON on the oldest write that started it and has any. */
  context: unknown;
  /** The write from which `prepare` reads a context that was too large for its wake. */
  readonly #contextIn: string | undefined;
  #prompt: Prompt | undefined;

  constructor(conversation: Conversation, parts: TurnParts) {
    this.conversation = conversation;
    this.parts = parts;
    const { id, locus, said, wakes } = this.state;
    this.id = id;
    this.locus = locus;
    this.progress = new ProgressFeed(conversation, locus, said);
    const first = conversation.wakes
      .among(wakes)
      .find(({ write }) => write?.context !== undefined || write?.largeContext);
    this.context = first?.write?.context;
    this.#contextIn = first?.write?.largeContext && first.id;
  }

  get state(): TurnState {
    const state = this.conversation.turn.value;
    if (!state) throw new Error('The turn has ended.');
    return state;
  }

  get prompt(): Prompt {
    if (!this.#prompt) throw new Error('The turn has not been prepared.');
    return this.#prompt;
  }

  get prepared(): boolean {
    return this.#prompt !== undefined;
  }

  async prepare(): Promise<void> {
    const { conversation, parts } = this;
    if (this.#contextIn) {
      await conversation.journal.commit();
      const [found] = await conversation.runtime.store.find(conversation.scope, { id: this.#contextIn });
      this.context = found?.write.context;
    }
    // Another process may have made a channel private, or changed a server's tools.
    if (conversation.runtime.peers) {
      await conversation.runtime.peers.catchUp().catch((error) => {
        conversation.storeFailed(error);
        throw error;
      });
    }
    this.#prompt = await parts.prompts.of(conversation, parts.toolbox.offeredTo(conversation));
  }

  update(changes: Partial<TurnState>): void {
    this.conversation.turn.update(changes);
  }

  /** Adds a line from the runtime to the timeline. */
  notice(text: string): void {
    this.prompt.window.append({ kind: 'notice', text }, this.id);
  }
}
