import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { setImmediate, setTimeout } from 'node:timers/promises';
import {
  AgentFramework,
  type ChannelPort,
  type MembraneEvent,
  type MembraneRequest,
  sqliteStore,
  tool,
} from 'earshot';
import { checkRequest } from 'earshot/testing';
import { z } from 'zod';
import { LOOK_UP, question, respond } from '../bench/replay/script.js';
import { append, type Entry, type Plan, read } from './log.js';

const { folder, waves, asks = [], honoursKey, slow, dieAt }: Plan = JSON.parse(process.argv[2] ?? '');
const log = (entry: Entry) => append(folder, entry);
const pause = () => (slow ? setTimeout(2) : setImmediate());

let steps = 0;
function step(name: string): void {
  log({ kind: 'step', name });
  if (++steps === dieAt || name === dieAt) process.kill(process.pid, 'SIGKILL');
}

const store = sqliteStore(join(folder, 'store'));
const commit = store.commit.bind(store);
const scopes = new Set<string>();
store.commit = async (changes, fence) => {
  step('before a commit');
  await commit(changes, fence);
  step('after a commit');
};
const claim = store.claim.bind(store);
store.claim = (scope) => {
  scopes.add(scope);
  return claim(scope);
};

// Like a real server, this one says again what was never acknowledged, and nothing else.
const acknowledged = new Set(read(folder, 'acknowledged').map(({ number }) => number));
const unsaid = waves
  .map((wave) => wave.filter(({ number }) => !acknowledged.has(number)))
  .filter((wave) => wave.length > 0);
const keys = new Set(read(folder, 'post').map(({ key }) => key));
let port: ChannelPort;

async function sayNextWave(): Promise<void> {
  const say = async ({ number, room }: Plan['waves'][number][number]) => {
    const { accepted, reason } = await port.incoming({
      channelId: room,
      messageId: `m${number}`,
      author: { id: 'ada', name: 'ada' },
      content: question(number, 'Why will my disk not mount?'),
      tags: ['chat:addressed', 'chat:from-human'],
    });
    log(accepted ? { kind: 'acknowledged', number } : { kind: 'problem', message: `refused: ${reason}` });
  };
  await Promise.all(unsaid.shift()?.map(say) ?? []);
}

async function askInTurn(some: typeof asks): Promise<void> {
  for (const { number, conversation } of some) {
    const { text } = await framework.ask('helper', `(K${number})`, { id: `k${number}`, conversation });
    log({ kind: 'reply', number, text });
  }
}

/** An ask gets a look-up and then a reply that is never the same twice, so a second turn for it would show. */
function reply({ messages }: MembraneRequest): MembraneEvent[] | undefined {
  const seen = JSON.stringify(messages);
  const number = [...seen.matchAll(/\(K(\d+)\)/g)].at(-1)?.[1];
  if (!number || seen.lastIndexOf(`(R${number})`) > seen.lastIndexOf(`(K${number})`)) return undefined;
  const id = `ask_${number}`;
  return seen.includes(`"${id}"`)
    ? [
        { type: 'text', text: `(R${number}) ${randomUUID()}` },
        { type: 'finish', reason: 'stop' },
      ]
    : [
        { type: 'tool-call', id, name: LOOK_UP, input: { questions: [Number(number)] } },
        { type: 'finish', reason: 'tool-calls' },
      ];
}

const framework = await AgentFramework.create({
  store,
  agents: [{ name: 'helper', systemPrompt: 'You help in a support chat.' }],
  // Random kills can cut one turn many times, and by default the third makes the runtime give it up.
  limits: { turnAttempts: 1000, postRetries: 1000 },
  membrane: {
    async *stream(request) {
      step('before a request');
      for (const message of checkRequest(request)) log({ kind: 'problem', message });
      await pause();
      for (const event of reply(request) ?? respond(request)) {
        if (event.type === 'finish') step('after a request');
        yield event;
      }
    },
  },
  tools: [
    tool({
      name: LOOK_UP,
      description: 'Looks questions up in the manual.',
      input: z.object({ questions: z.array(z.number()) }),
      async run({ questions }) {
        step('before a tool');
        log({ kind: 'tool', questions });
        await sayNextWave();
        await pause();
        step('after a tool');
        return 'The manual suggests a restart.';
      },
    }),
  ],
  servers: [
    {
      id: 'chat',
      honoursKey,
      start(given) {
        port = given;
        port.register([...new Set(waves.flat().map(({ room }) => room))].map((id) => ({ id, label: id })));
      },
      async publish({ channelId, text, key }) {
        step('before a post');
        if (!(honoursKey && keys.has(key))) log({ kind: 'post', room: channelId, text, key });
        await pause();
        step('after a post');
        return { delivered: true, messageId: key };
      },
    },
  ],
});
framework.on('error', ({ error }) => log({ kind: 'problem', message: error.message }));

// The parent times its kills from here.
console.log('starting');
await framework.start();
// Like a real caller, this one asks again with the same id until it has a reply.
const replied = new Set(read(folder, 'reply').map(({ number }) => number));
const asking = askInTurn(asks.filter(({ number }) => !replied.has(number)));
// What was cut must finish by itself, with no new message to wake the agent.
await framework.runUntilIdle();
while (unsaid.length > 0) {
  await sayNextWave();
  await framework.runUntilIdle();
}
await asking;
await askInTurn(asks);
// A post that was cut twice is handed over again after a back-off, which `runUntilIdle` does not wait for.
while ((await store.due(Number.MAX_SAFE_INTEGER)).scopes.length > 0) await setTimeout(20);
await framework.runUntilIdle();
// An event can die with the process, so drafts are read from the store.
for (const scope of scopes) {
  for (const { value } of await store.entries(scope, ['draft'])) {
    log({ kind: 'draft', ...z.object({ reason: z.string(), text: z.string() }).parse(value) });
  }
}
await framework.stop();
