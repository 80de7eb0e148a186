import { tool } from 'earshot';
import { Latch } from 'earshot/testing';
import { describe, expect, test } from 'vitest';
import { call, publish, skip, world } from '../harness.js';

test('a cut turn resumes in its locus, and its tool is not run again', async () => {
  const w = await world([call('work'), 'Done.']);
  await w.say('random', 'Go.', { threadId: 't1' });
  await w.work.reached;
  await w.crash();
  await w.idle();

  expect(w.runs).toBe(1);
  expect(w.requests[1].addedText).toContain('may have taken effect');
  expect(w.requests[1].continues).toBe(true);
  expect(w.posts()).toEqual(['random/t1: Done.']);
});

test('an idempotent tool that was cut runs again, and a finished one does not', async () => {
  const runs = [];
  const safe = (name, run) =>
    tool({ name, description: '', idempotent: true, run: () => run(runs.push(name)) });
  const tools = [safe('quick', () => 'kept'), safe('slow', (n) => (n > 2 ? 'redone' : new Latch().wait()))];
  const w = await world([{ calls: [{ name: 'quick' }, { name: 'slow' }] }, 'Done.'], { tools });
  await w.say('general', 'Go.');
  await w.settle();
  await w.crash();
  await w.idle();

  expect(runs).toEqual(['quick', 'slow', 'slow']);
  expect(w.requests[1].addedText).toMatch(/kept.*redone/s);
});

test('after a crash a post in flight is not repeated, and one that waited behind it is sent', async () => {
  const w = await world([call('channel_list', {}, { text: 'One.' }), 'Two.', skip()]);
  w.chat.loseNext({ landed: true, hang: true });
  await w.say('general', 'Go.');
  await w.settle();
  await w.crash();
  await w.idle();

  expect(w.posts()).toEqual(['general: One.', 'general: Two.']);
  expect(w.requests[2].addedText).toContain('may have been delivered');
});

test('a send that a crash cut reports what the outbox knows, even if its channel has been renamed', async () => {
  const w = await world([publish({ channelId: '#random', content: 'Hi.' }), skip()], { fallback: skip() });
  w.chat.loseNext({ landed: true, hang: true });
  await w.say('general', 'Go.');
  await w.settle();
  w.chat.register([{ id: 'random', label: 'lounge' }]);
  await w.crash();
  await w.idle();

  expect(w.posts()).toEqual(['random: Hi.']);
  expect(w.requests[1].addedText).toContain('may have been delivered');
});

test('a turn that three crashes cut is given up, and new messages get answers', async () => {
  const w = await world([...Array(3).fill({ hold: new Latch() }), 'Hello.']);
  await w.say('general', 'Poison.');
  for (let crashes = 0; crashes < 4; crashes++) {
    await w.settle();
    await w.crash();
  }
  await w.say('general', 'Hi.');
  await w.idle();

  expect(w.events('error').map(({ error }) => error.code)).toEqual(['turn-given-up']);
  expect(w.requests[3].text.match(/crash|restart/g)).toHaveLength(1);
  expect(w.posts()).toEqual(['general: Hello.']);
});

test('a resumed turn that dies before its first request still counts as an attempt', async () => {
  const w = await world([{ hold: new Latch() }]);
  await w.say('general', 'Poison.');
  await w.settle();
  for (const systemPrompt of [w.die, w.die, 'You help.']) {
    await w.crash({ agent: { systemPrompt } });
    await w.settle();
  }

  expect(w.events('error').map(({ error }) => error.code)).toEqual(['turn-given-up']);
});

test('clean stops never add up to giving a turn up', async () => {
  const w = await world([...Array(5).fill({ hold: new Latch() }), 'At last.']);
  await w.say('general', 'Go.');
  for (let stops = 0; stops < 5; stops++) {
    await w.settle();
    await w.restart();
  }
  await w.idle();

  expect(w.posts()).toEqual(['general: At last.']);
});

/** Each keeps one commit from the store. It returns what brings the world back, if that takes a restart. */
const MISHAPS = {
  'a crash': (w) => {
    w.die();
    return () => w.crash();
  },
  'a failure': () => {
    throw new Error('disk full');
  },
};

describe.each(Object.keys(MISHAPS))('with %s at any one commit', (mishap) => {
  /** Plays `act` once for each commit that it makes. The model picks its round by the history, like a real one. */
  async function atEachCommit(rounds, act, check) {
    for (let doomed = 1; ; doomed++) {
      const fallback = ({ messages }) =>
        rounds[messages.filter(({ role }) => role === 'assistant').length] ?? {};
      const w = await world([], { fallback });
      let commits = 0;
      let recover = async () => {};
      w.work.release();
      w.beforeCommit = () => {
        if (++commits === doomed) recover = MISHAPS[mishap](w);
      };
      void act(w);
      await w.settle();
      await recover();
      await w.clock.advance(10_000);
      await act(w);
      await w.clock.advance(10_000);
      await check(w);
      w.beforeCommit = undefined;
      if (commits < doomed) return expect(doomed).toBeGreaterThan(3);
    }
  }
  // A server sends a message again when it is unsure that it arrived.
  const say = (w) => w.say('general', 'Go.', { messageId: 'm1' });

  test('no post or call of a turn is lost or repeated', async () => {
    const rounds = [
      call('work', {}, { text: 'One.' }),
      publish({ channelId: 'random', content: 'Two.' }),
      'Three.',
    ];
    await atEachCommit(rounds, say, (w) => {
      expect(w.posts().sort()).toEqual(['general: One.', 'general: Three.', 'random: Two.']);
      expect(w.runs).toBeLessThanOrEqual(1);
      expect(w.runs === 1 || w.requests.at(-1).text.includes('may have taken effect')).toBe(true);
      expect(w.requests.at(-1).text.match(/\| Go\./g)).toHaveLength(1);
    });
  });

  test.each([
    ['alone', []],
    ['beside another call', [{ name: 'work' }]],
  ])('a skip_reply %s ends its turn for good, and wakes the agent once', async (_, others) => {
    const calls = [{ name: 'skip_reply', input: { wake_in_seconds: 60 } }, ...others];
    await atEachCommit([{ calls }, 'Time is up.'], say, async (w) => {
      expect(w.posts()).toEqual([]);
      w.beforeCommit = undefined;
      await w.clock.advance(600_000);
      expect(w.posts()).toEqual(['general: Time is up.']);
    });
  });

  test('an ask that is repeated with its id is answered, and nothing goes to a channel', async () => {
    const ask = async (w) => {
      w.answer = await w.ask('Go.', { id: 'q1' }).catch((error) => error.code);
    };
    await atEachCommit([call('work'), 'Done.'], ask, async (w) => {
      expect([{ text: 'Done.' }, 'store-failed']).toContainEqual(w.answer);
      expect(await w.ask('Go.', { id: 'q1' })).toEqual({ text: 'Done.' });
      expect(w.runs).toBeLessThanOrEqual(1);
      expect(w.posts()).toEqual([]);
    });
  });
});
