import { z } from 'zod';
import type { Agent } from '../agent/agent.js';
import type { Agents } from '../agent/agents.js';
import type { Answer, Caller, Progress } from '../agent/asks.js';
import { brakeOn } from '../agent/brakes.js';
import type { Conversation } from '../agent/conversation.js';
import type { Directory } from '../agent/directory.js';
import { MAIN_CONVERSATION, RESERVED_PREFIX } from '../agent/names.js';
import { queueOf, type Wake } from '../agent/wakes.js';
import { newWrite, plainWake, STEER_LANE } from '../agent/writes.js';
import type { Block } from '../core/blocks.js';
import { CALLER_LOST } from '../core/call-failure.js';
import type { Calling, RunningCall } from '../core/calling.js';
import type { Cancel } from '../core/cancel.js';
import { type Locus, locusKey } from '../core/destination.js';
import { EarshotError } from '../core/errors.js';
import { newId } from '../core/ids.js';
import { invalid, isEmpty, type Payload, REFUSED, readPayload } from '../core/payload.js';
import type { Runtime } from '../core/runtime.js';
import type { Author } from '../core/server.js';
import { timestamp } from '../core/text.js';
import { validate } from '../core/validate.js';
import { author, id } from './inbound.js';

export interface AskOptions {
  /** The key of a private history. The main conversation by default. */
  conversation?: string;
  author?: Author;
  /** JSON for tools to read. The model never sees it. */
  context?: unknown;
  /** A repeat with the same id joins the first call or returns its answer, after a restart too. */
  id?: string;
  signal?: AbortSignal;
  /** Lets a running turn of another `ask` hear this one and answer both. */
  steer?: boolean;
}

const conversationKey = id.refine((key) => !key.startsWith(RESERVED_PREFIX), {
  error: `keys that begin with "${RESERVED_PREFIX}" name the runtime's own conversations. Put a prefix of your own before it`,
});

const askOptions = z.strictObject({
  conversation: conversationKey.optional(),
  author: author.optional(),
  context: z.unknown().optional(),
  id: id.optional(),
  signal: z.instanceof(AbortSignal).optional(),
  steer: z.boolean().optional(),
});

export type Ask = (
  agent: string,
  content: string | Block[],
  options?: AskOptions,
  watcher?: Watcher,
) => Promise<Answer>;

/** API input. Each `ask` is its own locus, so its answer goes to its caller and nowhere else. */
export class Asking {
  readonly #runtime: Runtime;
  readonly #agents: Agents;
  readonly #directory: Directory;
  readonly #calling: Calling<Conversation>;
  /** The asks that tools are waiting for, by which a circle of turns waiting for each other is found. */
  readonly #waits = new Set<{ call: RunningCall<Conversation>; target: Conversation }>();

  constructor(runtime: Runtime, agents: Agents, directory: Directory, calling: Calling<Conversation>) {
    this.#runtime = runtime;
    this.#agents = agents;
    this.#directory = directory;
    this.#calling = calling;
  }

  /** Checks an `ask`, and copies it out of its caller's hands. */
  read(
    agentName: string,
    content: string | Block[],
    given?: AskOptions,
  ): { agent: Agent; payload: Payload; options: AskOptions } {
    const agent = this.#agents.get(agentName);
    const { context, ...options }: AskOptions = given
      ? validate(askOptions, given, 'invalid-input', `${REFUSED}: an option of ask is wrong`)
      : {};
    const payload = readPayload(content, context, [agent]);
    if (isEmpty(payload.content)) throw invalid('the content is empty');
    return { agent, payload, options };
  }

  async ask(
    agentName: string,
    content: string | Block[],
    given?: AskOptions,
    watcher?: Watcher,
  ): Promise<Answer> {
    const call = this.#calling.current;
    let { agent, payload, options } = this.read(agentName, content, given);
    this.#runtime.lifecycle.assertRunning();
    // Whether the agent is paused or asleep is decided from memory.
    if (this.#runtime.peers) await this.#runtime.peers.catchUp();

    return this.#directory.use(agent, options.conversation ?? MAIN_CONVERSATION, async (conversation) => {
      const { asks, wakes } = conversation;
      if (call && this.#waitsFor(conversation, call.owner)) {
        const message = `A tool asked a conversation of agent "${agent.name}" whose turn is waiting for that tool. Ask another conversation, or use push.`;
        throw new EarshotError('deadlock', message);
      }
      // Another call with this id may be accepted and answered while the store is being asked.
      for (let kept = -1; options.id !== undefined && !wakes.askedAs(options.id) && kept !== asks.kept;) {
        kept = asks.kept;
        const answer = await asks.answerTo(options.id);
        if (answer) return answer;
      }
      options.signal?.throwIfAborted();
      if (watcher?.left.reason) throw watcher.left.reason;
      this.#runtime.lifecycle.assertRunning();
      if (!conversation.writable)
        throw new EarshotError('store-failed', `${REFUSED}: the store has just failed. Ask again shortly.`);

      const wake =
        (options.id !== undefined && wakes.askedAs(options.id)) ||
        this.#accept(conversation, payload, options);
      // It is on its way to the store, and must not stay in memory for as long as the caller waits.
      payload = { content: [], context: undefined };
      const wait = call && { call, target: conversation };
      if (wait) this.#waits.add(wait);
      try {
        return await waitFor(conversation, wake, options.signal, watcher);
      } finally {
        if (wait) this.#waits.delete(wait);
      }
    });
  }

  #accept(conversation: Conversation, payload: Payload, { author, id, steer }: AskOptions): Wake {
    // The scheduler would refuse it too, but only after a running turn has ended.
    const brake = brakeOn(conversation.agent, this.#runtime.clock.now());
    if (brake) throw brake.refusal();
    const limit = conversation.agent.limits.waitingWakes;
    const locus: Locus = { kind: 'ask', id: newId() };
    if (conversation.wakes.waitingIn(queueOf(locus)) >= limit) {
      throw invalid(`the conversation has ${limit} wakes waiting (waitingWakes). Ask again later`);
    }
    const at = this.#runtime.clock.now();
    const write = newWrite({
      ...payload,
      id: locus.id,
      givenId: id,
      source: 'api',
      at,
      author,
      lane: steer ? STEER_LANE : locusKey(locus),
    });
    const wake = { ...plainWake(`the API input at ${timestamp(at)}`, at, locus, write), ask: { id, steer } };
    conversation.inbox.accept(write, wake);
    conversation.pressed = true;
    return wake;
  }

  #waitsFor(from: Conversation, to: Conversation): boolean {
    if (from === to) return true;
    return [...this.#waits].some(
      ({ call, target }) => !call.finished && call.owner === from && this.#waitsFor(target, to),
    );
  }
}

/** Follows an `ask` as it goes, and can give it up. */
export interface Watcher {
  onProgress?: ((progress: Progress) => void) | undefined;
  left: Cancel;
  remote?: boolean;
}

function waitFor(
  conversation: Conversation,
  wake: Wake,
  signal?: AbortSignal,
  watcher?: Watcher,
): Promise<Answer> {
  let onAbort = () => {};
  const answer = new Promise<Answer>((resolve, reject) => {
    const caller: Caller = { resolve, reject, onProgress: watcher?.onProgress, remote: watcher?.remote };
    const leave = (error: unknown) => {
      reject(error);
      if (error === CALLER_LOST) conversation.asks.detach(wake, caller);
      else conversation.asks.leave(wake, caller);
    };
    conversation.asks.join(wake, caller);
    onAbort = () => leave(signal?.reason);
    signal?.addEventListener('abort', onAbort);
    watcher?.left.on(leave);
    conversation.changed();
  });
  return signal ? answer.finally(() => signal.removeEventListener('abort', onAbort)) : answer;
}
