import { AgentFramework, type ChannelPort, type Membrane, type Store, tool } from 'earshot';
import { z } from 'zod';

export const INTERFACES = ['ask', 'stream', 'channel'] as const;
export type Interface = (typeof INTERFACES)[number];

export const QUESTION = 'Is build 41 green, and can we ship it today?';
export const REPLY = 'Build 41 is green, so it can ship today.';
const SUMMARY = 'People asked whether build 41 was green, and were told that it was.';

export const buildStatus = tool({
  name: 'build_status',
  description: 'The state of a build.',
  input: z.object({ id: z.string() }),
  run: ({ id }) => ({ id, state: 'green' }),
});

let calls = 0;

/** Calls the tool, then replies if the call worked. It never waits, and unlike a mock keeps no request. */
export const instantModel: Membrane = {
  async *stream({ messages, purpose }) {
    const [last] = messages.at(-1)?.content ?? [];
    if (purpose === 'summary') {
      yield { type: 'text', text: SUMMARY };
      yield { type: 'finish', reason: 'stop' };
    } else if (last?.type === 'tool-result') {
      yield { type: 'text', text: last.isError ? 'The tool failed.' : REPLY };
      yield { type: 'finish', reason: 'stop' };
    } else {
      yield { type: 'tool-call', id: `call_${++calls}`, name: buildStatus.name, input: { id: '41' } };
      yield { type: 'finish', reason: 'tool-calls' };
    }
  },
};

/** An agent with default settings. Each interface runs one whole turn in its main conversation. */
export class TurnRig {
  /** How many right replies have reached the caller or the channel. */
  replies = 0;
  #messages = 0;
  #failure: Error | undefined;
  #framework!: AgentFramework;
  #port!: ChannelPort;

  static async start(store: Store): Promise<TurnRig> {
    const rig = new TurnRig();
    rig.#framework = await AgentFramework.create({
      store,
      membrane: instantModel,
      agents: [{ name: 'helper', systemPrompt: 'You help in the team chat.' }],
      tools: [buildStatus],
      servers: [
        {
          id: 'chat',
          start(port) {
            rig.#port = port;
            port.register([{ id: 'general', label: 'general' }]);
          },
          async publish({ text, key }) {
            rig.#heard(text);
            return { delivered: true, messageId: key };
          },
        },
      ],
    });
    // A failed summary backs off and so costs less than a good one. It must not pass for a fast turn.
    rig.#framework.on('error', ({ error }) => {
      rig.#failure ??= error;
    });
    await rig.#framework.start();
    return rig;
  }

  readonly ask = async () => {
    this.#heard((await this.#framework.ask('helper', QUESTION)).text);
    await this.#framework.runUntilIdle();
  };

  readonly stream = async () => {
    for await (const event of this.#framework.stream('helper', QUESTION)) {
      if (event.type === 'done') this.#heard(event.text);
    }
    await this.#framework.runUntilIdle();
  };

  readonly channel = async () => {
    await this.#port.incoming({
      channelId: 'general',
      messageId: `m${++this.#messages}`,
      author: { id: 'ada', name: 'ada' },
      content: QUESTION,
      tags: ['chat:addressed', 'chat:from-human'],
    });
    await this.#framework.runUntilIdle();
  };

  async rows(): Promise<number> {
    if (this.#failure) throw this.#failure;
    return (await this.#framework.getAgent('helper')).getConsumedWatermark();
  }

  stop(): Promise<void> {
    return this.#framework.stop();
  }

  #heard(text: string): void {
    if (text === REPLY) this.replies++;
  }
}
