import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { AgentFramework } from 'earshot';
import { checkRequest, Latch } from 'earshot/testing';
import pg from 'pg';
import { pino } from 'pino';
import { postgresStore } from '../../src/store/postgres/index.js';
import { append } from '../crash/log.js';

const { name, url, folder, rooms, servers } = JSON.parse(process.argv[2]);
const log = (entry) => append(folder, { ...entry, process: name });

let trap = null;

/** Once a trap is set, the first to reach each of its steps waits there. When all are taken, the signal strikes. */
async function step(at) {
  if (!trap?.steps.delete(at)) return;
  const { steps, signal, sprung } = trap;
  if (steps.size === 0) {
    process.send({ id: trap.id }, () => {
      process.kill(process.pid, signal);
      // After a thaw these go on at once, before the process can learn that its lease is gone.
      sprung.release();
    });
  }
  await sprung.wait();
}

const textOf = (messages, role) => JSON.stringify(messages.filter((message) => message.role === role));
const matches = (text, pattern) => [...text.matchAll(pattern)].map(([, found]) => found);

/** Answers each question that it has not answered yet, and never sends a draft again. */
async function* stream(request) {
  const { conversation, messages } = request;
  for (const message of checkRequest(request)) log({ kind: 'problem', message });
  const questions = matches(textOf(messages, 'user'), /\(Q(\d+)\)/g).map(Number);
  const answered = matches(textOf(messages, 'assistant'), /\(A(\d+)\)/g).map(Number);
  const bounced = matches(textOf(messages, 'user'), /is held as draft (d\d+)/g);
  log({ kind: 'request', conversation, questions, bounced });
  await setTimeout(20);
  await step('request');
  const answers = questions.filter((number) => !answered.includes(number)).map((number) => `(A${number})`);
  if (answers.length > 0) yield { type: 'text', text: `${answers.join(' ')} ${randomUUID()}` };
  else yield { type: 'tool-call', id: randomUUID(), name: 'skip_reply', input: {} };
  yield { type: 'finish', reason: answers.length > 0 ? 'stop' : 'tool-calls' };
}

const ports = {};
const serverOf = (id) => ({
  id,
  honoursKey: id === 'keyed',
  start(port) {
    ports[id] = port;
    port.register(Array.from({ length: rooms }, (_, n) => ({ id: `${id}-${n}`, label: `${id}-${n}` })));
  },
  async publish({ channelId, text, key }) {
    await step(`before ${id}`);
    log({ kind: 'post', server: id, room: channelId, text, key });
    await step(`after ${id}`);
    return { delivered: true, messageId: key };
  },
});

const pool = new pg.Pool({ connectionString: url, application_name: name, max: 5 });
const framework = await AgentFramework.create({
  store: postgresStore(pool, { leaseMs: 5000, beatMs: 250 }),
  agents: [{ name: 'helper', systemPrompt: 'You help.', scope: 'channel' }],
  // On a busy machine leases also run out unplanned, and by default a turn that is cut three times is given up.
  limits: { requestsInFlight: 8, turnAttempts: 100, postRetries: 100 },
  membrane: { stream },
  servers: servers.map(serverOf),
  logger: pino({ level: 'silent' }),
});
framework.on('error', ({ error: { code, message } }) => log({ kind: 'error', code, message }));
framework.on('turn:started', ({ resumed }) => resumed && log({ kind: 'resumed' }));

const inputs = {
  async message({ number, server, place }) {
    const { accepted, reason } = await ports[server].incoming({
      channelId: place,
      messageId: `m${number}`,
      author: { id: 'ada', name: 'ada' },
      content: `(Q${number})`,
      tags: ['chat:addressed', 'chat:from-human'],
    });
    if (!accepted) throw new Error(reason);
  },
  async ask({ number, place }) {
    const { text } = await framework.ask('helper', `(Q${number})`, { id: `k${number}`, conversation: place });
    log({ kind: 'reply', number, text });
  },
  timer: ({ number, place, at }) =>
    framework.schedule('helper', { name: `t${number}`, message: `(Q${number})`, at, channel: place }),
};

process.on('message', async ({ id, input, signal }) => {
  if (signal) {
    const steps = new Set([
      'request',
      ...servers.flatMap((server) => [`before ${server}`, `after ${server}`]),
    ]);
    trap = { id, signal, steps, sprung: new Latch() };
    return;
  }
  const refusal = await inputs[input.kind](input).catch((error) => error);
  if (refusal) log({ kind: 'refusal', number: input.number, message: refusal.message });
  if (process.connected) process.send({ id, accepted: !refusal });
});
process.once('disconnect', async () => {
  await framework.stop();
  await pool.end();
});

await framework.start();
process.send({ id: 'started' });
