import { AgentFramework, type ChannelPort, type FrameworkOptions, memoryStore, tool } from 'earshot';
import { ManualClock } from 'earshot/testing';
import { z } from 'zod';
import { seeded } from '../random.js';
import { Checker } from './checker.js';
import { LOOK_UP, question, respond } from './script.js';
import { ADDRESSED, type Line, withPlainRooms } from './traffic.js';

/** The least and the most milliseconds that each takes. */
const LATENCY = { request: [2000, 6000], tool: [3000, 15_000], post: [100, 500] } as const;

/** Far longer than the turns that can be waiting when the traffic ends. */
const DRAIN_MS = 60 * 60_000;

/** Plays traffic to an agent on a manual clock. `configure` may change its options, or plant a fault in them. */
export async function replay(traffic: readonly Line[], configure = (options: FrameworkOptions) => options) {
  const clock = new ManualClock();
  const random = seeded(1);
  const wait = ([least, most]: readonly [number, number]) =>
    new Promise<void>((resume) => clock.after(Math.round(least + random() * (most - least)), resume));
  const { lines, rooms } = withPlainRooms(traffic);
  const checker = new Checker();
  let port: ChannelPort | undefined;
  let droppedWakes = 0;

  const framework = await AgentFramework.create(
    configure({
      store: memoryStore(),
      clock,
      agents: [{ name: 'helper', systemPrompt: 'You help in a support chat.' }],
      membrane: {
        async *stream(request) {
          checker.requested(request);
          await wait(LATENCY.request);
          yield* respond(request);
        },
      },
      tools: [
        tool({
          name: LOOK_UP,
          description: 'Looks questions up in the manual.',
          input: z.object({ questions: z.array(z.number()) }),
          run: () => wait(LATENCY.tool).then(() => 'The manual suggests a restart.'),
        }),
      ],
      servers: [
        {
          id: 'chat',
          start(given) {
            port = given;
            port.register(rooms.map((id) => ({ id, label: id })));
          },
          async publish({ channelId, text, key }) {
            checker.posted(`#${channelId}`, text);
            await wait(LATENCY.post);
            return { delivered: true, messageId: key };
          },
        },
      ],
    }),
  );
  framework.on('wake:dropped', () => droppedWakes++);
  framework.on(
    'context:changed',
    ({ reason }) => ['window', 'compaction'].includes(reason) && checker.windowMoved(),
  );
  framework.on('error', ({ error }) => checker.violations.push(`The runtime reported: ${error.message}`));
  await framework.start();

  const start = clock.now() - (traffic[0]?.at ?? 0);
  for (const { line, at, channelId, author, text, tags } of lines) {
    await clock.advance(Math.max(0, start + at - clock.now()));
    const addressed = tags.includes(ADDRESSED);
    if (addressed) checker.asked(line, `#${channelId}`);
    const receipt = await port?.incoming({
      channelId,
      messageId: `m${line}`,
      author: { id: author, name: author },
      content: addressed ? question(line, text) : text,
      tags,
    });
    if (!receipt?.accepted) checker.violations.push(`Line ${line} was refused: ${receipt?.reason}`);
  }
  await clock.advance(DRAIN_MS);
  checker.finish();
  // Were a turn still running, `stop` would wait on this clock.
  await Promise.all([framework.stop(), clock.advance(DRAIN_MS)]);
  return { counts: { ...checker.counts, droppedWakes }, violations: checker.violations };
}
