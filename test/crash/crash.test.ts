import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { describe, expect, it } from 'vitest';
import { seeded } from '../bench/random.js';
import { answersIn } from '../bench/replay/script.js';
import { bundled } from './bundle.js';
import { type Plan, read } from './log.js';

/** For each of the two kinds of server. */
const KILLS = Number(process.env.CRASH_KILLS ?? 10);
const SEED = Number(process.env.CRASH_SEED ?? 1);
const TIMEOUT = 180_000 + 10_000 * KILLS;

const { program, newFolder } = bundled(new URL('child.ts', import.meta.url));

/** Runs the child until it is done or dead. */
async function live(plan: Plan, killAfterMs?: number) {
  const child = spawn(process.execPath, [program(), JSON.stringify(plan)], {
    timeout: 120_000,
  });
  let timer: NodeJS.Timeout | undefined;
  child.stdout.once('data', () => {
    if (killAfterMs !== undefined) timer = setTimeout(() => child.kill('SIGKILL'), killAfterMs);
  });
  const [stderr, [code, signal]] = await Promise.all([text(child.stderr), once(child, 'close')]);
  clearTimeout(timer);
  if (signal === 'SIGKILL') return 'killed';
  expect({ code, signal }, stderr).toEqual({ code: 0, signal: null });
  return 'done';
}

const repeated = (items) => items.filter((item, index) => items.indexOf(item) !== index);

/** Checks the promise against what the server and the tool saw, over all the lives of the child. */
function expectNothingLostOrRepeated({ folder, waves, asks = [], honoursKey }: Plan, when: string) {
  const asked = waves.flat();
  const answers = read(folder, 'post').flatMap(({ room, text }) =>
    answersIn(text).map((number) => ({ number, room })),
  );
  const drafts = read(folder, 'draft');
  // A post cut between its commit and its server cannot be told from one that arrived, so it is held as a draft.
  const held = honoursKey ? [] : drafts.filter(({ reason }) => reason === 'unknown');
  const accounted = [...answers.map(({ number }) => number), ...held.flatMap(({ text }) => answersIn(text))];
  const acknowledged = read(folder, 'acknowledged').map(({ number }) => number);
  const replies = read(folder, 'reply');
  const repliesTo = (ask) => new Set(replies.filter(({ number }) => number === ask).map(({ text }) => text));
  const faults = {
    problems: read(folder, 'problem'),
    unacknowledged: asked.filter(({ number }) => !acknowledged.includes(number)),
    unanswered: acknowledged.filter((number) => !accounted.includes(number)),
    strays: answers.filter(({ number, room }) => asked.find((one) => one.number === number)?.room !== room),
    repeatedAnswers: repeated(answers.map(({ number }) => number)),
    repeatedCalls: repeated(read(folder, 'tool').flatMap(({ questions }) => questions)),
    asksWithoutOneReply: asks.filter(({ number }) => repliesTo(number).size !== 1),
    wrongReplies: replies.filter(({ number, text }) => !new RegExp(`^\\(R${number}\\) \\S+$`).test(text)),
    postedReplies: read(folder, 'post').filter(({ text }) => text.includes('(R')),
    otherDrafts: drafts.filter((draft) => !held.includes(draft)),
  };
  expect(
    Object.entries(faults).filter(([, found]) => found.length > 0),
    when,
  ).toEqual([]);
}

/** By their numbers, 5 is answered with `channel_publish`, 6 after `>>>`, and 8 in a turn of its own. */
const STORY = [
  [{ number: 2, room: 'general' }],
  [
    { number: 5, room: 'support' },
    { number: 6, room: 'random' },
    { number: 8, room: 'builds' },
  ],
];

describe.concurrent.each([
  { server: 'a plain server', honoursKey: false },
  { server: 'a server that honours keys', honoursKey: true },
])('kill -9, with $server', { timeout: TIMEOUT }, ({ honoursKey }) => {
  const story = () => ({ folder: newFolder(), waves: STORY, honoursKey, slow: false });

  it('loses and repeats nothing at any step of a turn', async () => {
    const whole = story();
    await live(whole);
    expectNothingLostOrRepeated(whole, 'with no kill');
    const steps = read(whole.folder, 'step').map(({ name }) => name);
    expect(new Set(steps).size).toBe(8);

    const left = steps.entries();
    const work = async () => {
      for (const [index, name] of left) {
        // Keys matter most around a post, and a long run tries the other steps too.
        if (honoursKey && !name.endsWith('post') && !process.env.CRASH_KILLS) continue;
        const plan = story();
        expect(await live({ ...plan, dieAt: index + 1 })).toBe('killed');
        expect(await live(plan)).toBe('done');
        expectNothingLostOrRepeated(plan, `killed at step ${index + 1}, ${name}`);
      }
    };
    await Promise.all([work(), work()]);
  });

  it('loses and repeats nothing when the recovery is killed too', async () => {
    const plan = story();
    for (const dieAt of ['after a tool', 'after a request', 'before a post', 'before a post']) {
      expect(await live({ ...plan, dieAt })).toBe('killed');
    }
    expect(await live(plan)).toBe('done');
    expectNothingLostOrRepeated(plan, 'killed four times in a row');
  });

  it('loses and repeats nothing at random moments under load', async () => {
    const random = seeded(SEED);
    for (let kills = 0; kills < KILLS;) {
      let number = 0;
      const message = () => ({ number: ++number, room: `room${Math.floor(random() * 4)}` });
      const wave = () => Array.from({ length: 1 + Math.floor(random() * 5) }, message);
      const ask = () => ({
        number: ++number,
        conversation: random() < 0.5 ? undefined : `user${number % 3}`,
      });
      const [waves, asks] = [Array.from({ length: 40 }, wave), Array.from({ length: 30 }, ask)];
      const plan = { folder: newFolder(), waves, asks, honoursKey, slow: true };
      // Each life may last longer than the one before, so that a slow machine gets through the traffic too.
      for (
        let most = 60;
        (await live(plan, kills < KILLS ? random() * most : undefined)) === 'killed';
        most += 10
      )
        kills++;
      expectNothingLostOrRepeated(plan, `seed ${SEED}, after ${kills} kills`);
    }
  });
});
