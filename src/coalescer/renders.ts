import type { Conversation } from '../agent/conversation.js';
import type { ContentBlock } from '../core/blocks.js';
import { failure } from '../core/errors.js';
import { guarded } from '../core/guarded.js';
import { readPayload } from '../core/payload.js';
import type { ChannelServer, Subject } from '../core/server.js';
import { quoted } from '../core/text.js';
import type { Fold, SubjectState } from './subject.js';

type Renderer = Pick<ChannelServer, 'id' | 'render' | 'admits'>;

/** The two changes that a render makes. Both take their turn with the subject's other writes. */
export interface RenderSteps {
  /** Resolves with the frozen batch, if there is one. It is `interrupted` if an earlier run had frozen it. */
  freeze(key: string): Promise<{ state: SubjectState; interrupted: boolean } | undefined>;
  /** Does nothing if the batch has been cancelled meanwhile. Empty content leaves nothing to read. */
  materialize(key: string, batch: Fold, content: readonly ContentBlock[]): Promise<void>;
}

/** Asks servers what their batches of notices come to, when a request is about to show them. */
export class Renders {
  readonly #serverOf: (id: string) => Renderer | undefined;
  readonly #steps: RenderSteps;
  /** One render serves every agent that has the batch. */
  readonly #underWay = new Map<string, Promise<void>>();

  constructor(serverOf: (id: string) => Renderer | undefined, steps: RenderSteps) {
    this.#serverOf = serverOf;
    this.#steps = steps;
  }

  /** Resolves once the batches that wait in these lanes are ordinary writes. Those opened meanwhile stay. */
  async renderFor(conversation: Conversation, lanes: readonly string[]): Promise<void> {
    const due = [...conversation.batches.values()].filter(({ lane }) => lanes.includes(lane));
    const renders = [...new Set(due.map(({ subject }) => subject))].map((key) => {
      const render =
        this.#underWay.get(key) ?? this.#render(conversation, key).finally(() => this.#underWay.delete(key));
      this.#underWay.set(key, render);
      return render;
    });
    await Promise.all(renders);
  }

  async #render(conversation: Conversation, key: string): Promise<void> {
    const frozen = await this.#steps.freeze(key);
    const batch = frozen?.state.rendering;
    if (!frozen || !batch) return;
    const { serverId, subject } = frozen.state;
    const server = serverId === undefined ? undefined : this.#serverOf(serverId);
    let content = batch.fallback;
    try {
      const admitted = () => admits(conversation, server, subject);
      // A render moves its server's baseline, so one that a restart cut is not asked for again.
      if ((await admitted()) && server?.render && !frozen.interrupted)
        content = await ask(conversation, server, frozen.state, batch);
      if (!(await admitted())) content = [];
    } catch (cause) {
      conversation.report(
        failure(
          'server-failed',
          `Server "${serverId}" failed to say whether ${quoted(subject.key)} may be shown`,
          cause,
        ),
      );
    }
    if (!conversation.runtime.lifecycle.stopped.reason) await this.#steps.materialize(key, batch, content);
  }
}

async function admits(
  { runtime, agent }: Conversation,
  server: Renderer | undefined,
  subject: Subject,
): Promise<boolean> {
  if (!server?.admits) return true;
  const ask = () => server.admits?.({ ...subject });
  return (await guarded(runtime.clock, agent.limits.renderMs, runtime.lifecycle.stopped, ask)) !== false;
}

async function ask(
  conversation: Conversation,
  server: Renderer,
  { subject }: SubjectState,
  { eventId, notices, dropped, fallback }: Fold,
): Promise<readonly ContentBlock[]> {
  const { runtime, agent } = conversation;
  try {
    const request = { ...subject, eventId, notices: structuredClone(notices), dropped };
    const answer = await guarded(runtime.clock, agent.limits.renderMs, runtime.lifecycle.stopped, (signal) =>
      server.render?.({ ...request, signal }),
    );
    return runtime.lifecycle.stopped.reason ? fallback : readPayload(answer, undefined, [agent]).content;
  } catch (cause) {
    conversation.report(
      failure(
        'server-failed',
        `Server "${server.id}" did not render ${quoted(subject.key)}, so its last notice is shown`,
        cause,
      ),
    );
    return fallback;
  }
}
