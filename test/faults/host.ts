import {
  AgentFramework,
  type ChannelPort,
  type FrameworkOptions,
  type MembraneEvent,
  type MembraneRequest,
} from 'earshot';
import { pino } from 'pino';

/** Runs the one of `trials` that the command line names, in the folder that it names, and prints its figures. */
export async function runNamed(trials: Record<string, (folder: string) => Promise<unknown>>) {
  const [name, folder] = process.argv.slice(2);
  console.log(JSON.stringify((await trials[name](folder)) ?? {}));
}

export const says = (text: string): MembraneEvent[] => [
  { type: 'text', text },
  { type: 'finish', reason: 'stop' },
];

export const calls = (name: string, input: object = {}): MembraneEvent[] => [
  { type: 'tool-call', id: 'call', name, input },
  { type: 'finish', reason: 'tool-calls' },
];

export const range = (count: number, from = 0) => Array.from({ length: count }, (_, index) => from + index);

interface HostOptions extends Partial<FrameworkOptions> {
  model?(request: MembraneRequest): Iterable<MembraneEvent> | AsyncIterable<MembraneEvent>;
  onPost?(post: { channelId: string; threadId?: string; text: string }): void;
}

let messages = 0;

/** A started host on SQLite. Its model and server only count, so whatever grows in memory is the runtime's. */
export async function host(
  folder: string,
  { model = () => says('Noted.'), onPost, ...options }: HostOptions = {},
) {
  const seen = { requests: 0, posts: 0, errors: new Set<string>() };
  let port: ChannelPort;
  const framework = await AgentFramework.create({
    ...(options.store ? {} : { storePath: folder }),
    logger: pino({ level: 'silent' }, { write() {} }),
    agents: [{ name: 'helper', systemPrompt: 'You help in a support chat.' }],
    membrane: {
      async *stream(request) {
        seen.requests++;
        yield* model(request);
      },
    },
    servers: [
      {
        id: 'chat',
        start(given) {
          port = given;
          port.register(['general', 'support'].map((id) => ({ id, label: id })));
        },
        async publish(post) {
          seen.posts++;
          onPost?.(post);
          return { delivered: true, messageId: post.key };
        },
      },
    ],
    ...options,
  });
  framework.on('error', ({ error }) => seen.errors.add(error.message));
  await framework.start();
  const say = (content, fields = {}) =>
    port.incoming({
      channelId: 'general',
      messageId: `${process.pid} ${++messages}`,
      author: { id: 'ada', name: 'ada' },
      tags: ['chat:addressed', 'chat:from-human'],
      content,
      ...fields,
    });
  return { framework, port, seen, say };
}
