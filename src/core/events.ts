import { EventEmitter } from 'eventemitter3';
import type { Destination } from './destination.js';
import { EarshotError, failure } from './errors.js';
import type { FinishReason, Membrane, Usage } from './membrane.js';
import type { DraftReason, DropReason, PostOutcome } from './records.js';
import type { Author } from './server.js';

export type TurnOutcome = 'spoke' | 'silent' | 'refused' | 'limit' | 'aborted' | 'failed';

/** What each event of a conversation carries besides `agent` and `conversation`. */
export interface ConversationEvents {
  /** `resumed`: a crash or a stop had cut it. */
  'turn:started': { turn: string; locus?: Destination; reason: string; resumed: boolean };
  /** `unanswered`: how many addressed channel messages it took and posted nothing for. */
  'turn:ended': { turn: string; outcome: TurnOutcome; rounds: number; unanswered: number };
  'wake:dropped': { reason: DropReason; writeId?: string; locus?: Destination };
  /** Once for a request and its retries. `request:finished` or `request:failed` follows, unless the store fails. */
  'request:started': { turn: string; model: Membrane['model'] };
  /** `cancelled`: its turn was aborted, braked or cut, and the model is not at fault. */
  'request:failed': { turn: string; error: unknown; cancelled: boolean };
  'request:finished': { turn: string; reason: FinishReason; usage?: Usage };
  'request:retrying': { turn: string; retry: number; delayMs: number; error: unknown };
  /** `known`: the conversation has such a tool. If not, `tool` is whatever the model wrote. */
  'tool:started': ToolCallEvent & { known: boolean };
  'tool:finished': ToolCallEvent & { isError: boolean };
  /** The call was cancelled before it had a result. */
  'tool:cut': ToolCallEvent;
  /** A `skip_reply` whose `wake_in_seconds` was refused. A long value is cut. */
  'skip:refused': { value: unknown };
  'publish:settled': { key: string; destination: Destination; delivered: boolean } & PostOutcome;
  'draft:held': { draft: string; reason: DraftReason; detail: string; text: string };
  /** Prose that has no channel and no waiting caller. */
  speech: { text: string; askId?: string; channelId?: string };
  /** The next request does not begin with the one before. */
  'context:changed': { reason: 'window' | 'configuration' | 'compaction' | 'repair' | 'branch' | 'erasure' };
  'branch:changed': { branch: string; reason: 'fork' | 'switch' | 'undo' | 'refusal' };
  /** The agent's model has answered a request for a summary. */
  'summary:usage': { usage: Usage };
  /** A summary of the rows up to `through` is stored. It is used when the window next moves. */
  'summary:ready': { through: number };
  /** A call waits for `approvals.approve` or `approvals.deny`. */
  'approval:requested': ApprovalRequest;
  'limit:reached': { limit: string };
  paused: { scope: 'agent' | 'conversation'; reason: string };
  resumed: { scope: 'agent' | 'conversation' };
}

export interface ToolCallEvent {
  callId: string;
  tool: string;
  /** Unlike a model's `callId`, no other call has it. */
  key: string;
  /** Absent for a call outside a turn. */
  turn: string | undefined;
  /** For a script's call, the `key` of the call that started the script. */
  parent: string | undefined;
}

export interface Origin {
  agent: string;
  conversation: string;
}

export interface ApprovalRequest extends Origin {
  id: string;
  callId: string;
  tool: string;
  input: unknown;
  locus: Destination | undefined;
  askedBy: readonly Author[];
  context: unknown;
  expiresAt: number;
}

export type FrameworkEvents = { [Name in keyof ConversationEvents]: ConversationEvents[Name] & Origin } & {
  /** An error of a server or of the store may belong to no conversation. */
  error: { error: Error } & Partial<Origin>;
  /** `stop` is done. A turn or a call that has not ended by now was cut. */
  stopped: Partial<Record<keyof Origin, never>>;
};

const NAMES: Record<EventName, true> = {
  'turn:started': true,
  'turn:ended': true,
  'wake:dropped': true,
  'request:started': true,
  'request:failed': true,
  'request:finished': true,
  'request:retrying': true,
  'tool:started': true,
  'tool:finished': true,
  'tool:cut': true,
  'skip:refused': true,
  'publish:settled': true,
  'draft:held': true,
  speech: true,
  'context:changed': true,
  'branch:changed': true,
  'summary:usage': true,
  'summary:ready': true,
  'approval:requested': true,
  'limit:reached': true,
  paused: true,
  resumed: true,
  error: true,
  stopped: true,
};

export type EventName = keyof FrameworkEvents;
export type Listener<Name extends EventName> = (event: FrameworkEvents[Name]) => unknown;

/** Sees every event. `heard` says whether the host listens to it. */
export type Observer = <Name extends EventName>(
  name: Name,
  event: FrameworkEvents[Name],
  heard: boolean,
) => void;

/** The one stream of events. A listener that throws or rejects is reported and harms nothing. */
export class Events {
  readonly #emitter = new EventEmitter();
  readonly #observer: Observer;

  constructor(observer: Observer) {
    this.#observer = observer;
  }

  on<Name extends EventName>(name: Name, listener: Listener<Name>): () => void {
    if (!Object.hasOwn(NAMES, name)) {
      throw new EarshotError(
        'invalid-input',
        `No event is named "${name}". There are: ${Object.keys(NAMES).join(', ')}.`,
      );
    }
    const guarded = async (event: FrameworkEvents[Name]) => {
      try {
        await listener(event);
      } catch (cause) {
        const { agent, conversation } = event;
        const error = failure('listener-failed', `A listener of "${name}" threw`, cause);
        // Telling a broken error listener of its own error would never end.
        if (name === 'error') this.#observer('error', { error, agent, conversation }, false);
        else this.emit('error', { error, agent, conversation });
      }
    };
    this.#emitter.on(name, guarded);
    return () => void this.#emitter.off(name, guarded);
  }

  has(name: EventName): boolean {
    return this.#emitter.listenerCount(name) > 0;
  }

  emit<Name extends EventName>(name: Name, event: FrameworkEvents[Name]): void {
    this.#observer(name, event, this.#emitter.emit(name, event));
  }
}
