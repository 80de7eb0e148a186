import { AgentFramework, memoryStore, tool } from 'earshot';
import { Latch, ManualClock, MockChannelServer, MockMembrane } from 'earshot/testing';
import { pino } from 'pino';
import { z } from 'zod';

const SECOND = 1000;
const MINUTE = 60 * SECOND;

/** A scripted morning of an agent in a team's chat. It ends in the middle of a request. */
export async function scene() {
  const clock = new ManualClock();
  const chat = new MockChannelServer('chat', {
    channels: ['ops', 'support', 'releases', { id: 'dm', label: 'dm-lead', private: true }],
  });
  const membrane = new MockMembrane([], { fallback: 'Done.' });
  const search = new Latch();
  const tools = [
    tool({
      name: 'status',
      description: 'How a service is doing.',
      input: z.object({ service: z.string() }),
      run: () => 'healthy, p95 180 ms',
    }),
    tool({
      name: 'search_logs',
      description: 'Searches the logs.',
      input: z.object({ query: z.string() }),
      run: (_, { signal }) =>
        search.wait(signal).then(() => '212 timeouts from payments, the first just after deploy 4.18'),
    }),
    tool({
      name: 'rollback',
      description: 'Rolls a service back.',
      input: z.object({ service: z.string(), to: z.string() }),
      needsApproval: true,
      run: () => 'rolled back',
    }),
  ];
  const framework = await AgentFramework.create({
    store: memoryStore(),
    agents: [
      { name: 'oncall', systemPrompt: 'You look after the services.' },
      { name: 'triage', systemPrompt: 'You sort tickets.', channels: [] },
    ],
    gate: {
      policies: [
        {
          name: 'builds',
          match: { channel: '#releases', text: 'build' },
          behavior: { debounce: 5 * MINUTE },
        },
      ],
    },
    servers: [chat],
    logger: pino({ level: 'silent' }),
    membrane,
    tools,
    clock,
  });
  await framework.start();

  let [cached, input] = [0, 1900];
  /** Adds a round that takes a few seconds. Each request finds the one before in the cache. */
  function round(reply, outputTokens = 90) {
    input += 260 + outputTokens;
    const usage = { inputTokens: input, cachedInputTokens: cached, outputTokens };
    cached = input;
    const hold = new Latch();
    membrane.add(() => {
      clock.after(2 * SECOND + outputTokens * 12, () => hold.release());
      return { hold, usage, ...(typeof reply === 'string' ? { text: reply } : reply) };
    });
  }
  const call = (name, input) => ({ calls: [{ name, input }] });
  async function say(channel, author, text, wait, ambient = false) {
    await chat.say(channel, text, { author, ambient });
    await clock.advance(wait);
  }

  await framework.pause('triage');
  await framework.schedule('oncall', {
    name: 'handover',
    cron: '0 17 * * *',
    message: 'Write the notes for the evening shift.',
  });
  membrane.add('The rota is unchanged this week.');
  await say('dm', 'lead', 'Any change to the rota?', MINUTE);
  await framework.ask('oncall', 'The disk of db-2 is 80% full.', { conversation: 'alert-1207' });

  await say('support', 'desk', 'Quiet queue this morning.', 3 * MINUTE, true);
  round(call('status', { service: 'api' }));
  round('All healthy overnight, with p95 at 180 ms.');
  await say('ops', 'lead', 'How did the night go?', 11 * MINUTE);
  await framework.branches.fork('oncall', { name: 'day-shift' });
  round('Exports are under Settings, then Data.', 160);
  await say('support', 'desk', 'Where do customers find exports now?', 9 * MINUTE);
  round('Nothing is open against it, so go ahead.');
  await say('releases', 'dev', 'Is anything blocking 4.18?', 14 * MINUTE);
  chat.refuseNext({ reason: 'slow mode is on' });
  round('Invoices go out on the first of the month.', 180);
  round(call('skip_reply', {}), 40);
  await say('support', 'desk', 'When are invoices sent?', 2 * MINUTE);
  round('Noted. I will watch the error rate.', 140);
  await say('releases', 'dev', 'Deploying 4.18 now.', 12 * MINUTE);

  // The cache has expired meanwhile.
  cached = 0;
  round(call('search_logs', { query: 'checkout 5xx' }));
  round(call('rollback', { service: 'payments', to: '4.17' }), 220);
  round('Payments has timed out since 4.18, in every region. A rollback awaits approval.', 260);
  await say('ops', 'lead', 'Checkout is throwing errors. Can you look?', 9 * SECOND);
  await say('ops', 'dev', 'Is it only the EU region?', 6 * SECOND);
  search.release();
  await clock.advance(MINUTE);
  await say('releases', 'ci', 'The build of 4.18.1 has passed.', 10 * SECOND, true);
  membrane.add({ hold: new Latch() });
  await say('support', 'desk', 'Customers report failed payments. What do we tell them?', 2 * SECOND);
  await say('ops', 'dev', 'The error rate is still climbing.', SECOND, true);
  return framework;
}
