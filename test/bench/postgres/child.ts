import { setTimeout } from 'node:timers/promises';
import { AgentFramework, type ChannelPort } from 'earshot';
import { postgresStore } from 'earshot/postgres';
import pg from 'pg';
import { pino } from 'pino';

const { url, schema, modelMs, requestsInFlight, rooms } = JSON.parse(process.argv[2] ?? '');
const tell = (message: object) => process.connected && process.send?.(message);

let inFlight = 0;
let port: ChannelPort;

const pool = new pg.Pool({ connectionString: url });
const framework = await AgentFramework.create({
  store: postgresStore(pool, { schema }),
  agents: [{ name: 'helper', systemPrompt: 'You help in the team chat.', scope: 'channel' }],
  limits: { requestsInFlight },
  logger: pino({ level: 'silent' }),
  membrane: {
    /** Says the number of the last question, which the parent waits for. */
    async *stream({ messages }) {
      if (++inFlight > requestsInFlight) tell({ problem: `${inFlight} requests were in flight.` });
      if (modelMs > 0) await setTimeout(modelMs);
      inFlight--;
      const [, number] = /build (\d+) green/.exec(JSON.stringify(messages.at(-1))) ?? [];
      yield { type: 'text', text: `Yes, ${number} is.` };
      yield { type: 'finish', reason: 'stop' };
    },
  },
  servers: [
    {
      id: 'chat',
      start(given) {
        port = given;
        port.register(Array.from({ length: rooms }, (_, n) => ({ id: `room-${n}`, label: `room-${n}` })));
      },
      async publish({ text, key }) {
        tell({ text });
        return { delivered: true, messageId: key };
      },
    },
  ],
});
framework.on('error', ({ error }) => tell({ problem: error.message }));

process.on('message', async ({ through, number, place }) => {
  const content = `Is build ${number} green?`;
  if (through === 'ask') tell(await framework.ask('helper', content, { conversation: `user-${place}` }));
  else {
    const { accepted, reason } = await port.incoming({
      channelId: `room-${place}`,
      messageId: `m${number}`,
      author: { id: 'ada', name: 'ada' },
      content,
      tags: ['chat:addressed', 'chat:from-human'],
    });
    if (!accepted) tell({ problem: reason });
  }
});
process.once('disconnect', async () => {
  await framework.stop();
  await pool.end();
});

await framework.start();
tell({ text: 'started' });
