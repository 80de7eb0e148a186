import type { Origin, TurnOutcome } from '../../core/events.js';
import type { AgentInfo, ChannelPort } from '../../core/server.js';
import { digest } from './binding.js';
import type { Link } from './link.js';
import type { Session } from './session.js';

/** Conversations whose turns are counted. One that has been quiet for longer than all of these counts from 0 again. */
const MOST_COUNTED = 10_000;

const ENDINGS: Partial<Record<TurnOutcome, string>> = { aborted: 'aborted', failed: 'failed' };

interface Turn {
  /** A conversation's own key may name a person or another server's channel, so a server gets a digest. */
  ids: { inferenceId: string; conversationId: string; turnIndex: number };
  usage: { inputTokens: number; outputTokens: number };
  /** The connection that heard of its start, which alone hears of its end. */
  told?: Session;
}

export function modelInfoOf(agent: AgentInfo | undefined) {
  const { id = 'unknown', provider = 'unknown' } = agent?.model ?? {};
  return { id, vendor: provider, contextWindow: agent?.contextTokens, capabilities: [] };
}

/** Follows the agents' turns, each of which is one inference to a server, and sends `inference/lifecycle`. */
export class Turns {
  readonly #port: ChannelPort;
  readonly #link: Link;
  readonly #running = new Map<string, Turn>();
  readonly #counts = new Map<string, number>();

  constructor(port: ChannelPort, link: Link) {
    this.#port = port;
    this.#link = link;
  }

  /** Returns a function that stops following. */
  follow(): () => void {
    const listening = [
      this.#port.on('turn:started', (event) => {
        const turn = this.of(event);
        turn.told = this.#tell(this.#link.session, event, { ...turn.ids, phase: 'started' });
      }),
      this.#port.on('request:finished', ({ turn, usage }) => {
        const total = this.#running.get(turn)?.usage;
        if (!total || !usage) return;
        total.inputTokens += usage.inputTokens;
        total.outputTokens += usage.outputTokens;
      }),
      this.#port.on('turn:ended', (event) => {
        const turn = this.#running.get(event.turn);
        this.#running.delete(event.turn);
        const phase = ENDINGS[event.outcome] ?? 'completed';
        this.#tell(turn?.told, event, {
          ...turn?.ids,
          phase,
          usage: phase === 'completed' ? turn?.usage : undefined,
        });
      }),
    ];
    return () => {
      for (const stop of listening) stop();
    };
  }

  of({ turn: inferenceId, agent, conversation }: Origin & { turn: string }): Turn {
    const running = this.#running.get(inferenceId);
    if (running) return running;
    const conversationId = digest(agent, conversation);
    const turnIndex = this.#counts.get(conversationId) ?? 0;
    this.#counts.delete(conversationId);
    this.#counts.set(conversationId, turnIndex + 1);
    const [quietest = ''] = this.#counts.keys();
    if (this.#counts.size > MOST_COUNTED) this.#counts.delete(quietest);
    const turn = {
      ids: { inferenceId, conversationId, turnIndex },
      usage: { inputTokens: 0, outputTokens: 0 },
    };
    this.#running.set(inferenceId, turn);
    return turn;
  }

  modelOf({ agent }: Origin) {
    return modelInfoOf(this.#port.agents.find(({ name }) => name === agent));
  }

  /** Returns the session if it was told. */
  #tell(session: Session | undefined, origin: Origin, params: object): Session | undefined {
    if (!session?.grant.has('inferenceLifecycle')) return undefined;
    const model = session.grant.has('modelInfo') ? this.modelOf(origin) : undefined;
    void session.rpc.notify('inference/lifecycle', { ...params, model });
    return session;
  }
}
