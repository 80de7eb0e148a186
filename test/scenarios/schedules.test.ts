import { Latch, ManualClock } from 'earshot/testing';
import { describe, expect, test, vi } from 'vitest';
import { call, skip, world } from '../harness.js';

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

/** A world whose agent stays silent once its script has run out. `fired` has the time of each such turn. */
async function quiet(script = [], options = {}) {
  const fired = [];
  const fallback = () => {
    fired.push(w.clock.now());
    return skip();
  };
  const w = await world(script, { fallback, ...options });
  const began = w.clock.now();
  return Object.assign(w, {
    fired,
    after: () => fired.map((at) => at - began),
    declare: (more) => w.framework.schedule('helper', { name: 'beat', message: 'Look around.', ...more }),
    names: async (key) => (await w.framework.schedules('helper', key)).map(({ name }) => name),
  });
}

describe("the host's schedules", () => {
  test('a day of silent hourly turns posts nothing, and differs from silence after a mention', async () => {
    const w = await quiet([], { agent: { home: '#general' } });
    await w.declare({ everyMs: HOUR });
    await w.clock.advance(DAY);
    await w.say('general', 'Hello?').then(w.idle);

    expect(w.events('turn:ended').map(({ unanswered }) => unanswered)).toEqual([...Array(24).fill(0), 1]);
    expect([w.posts(), w.events('draft:held'), w.logs.filter(({ level }) => level >= 40)]).toEqual([
      [],
      [],
      [],
    ]);
  });

  test('declared again after downtime, it is one schedule that catches up once and keeps its cadence', async () => {
    const w = await quiet();
    await w.declare({ everyMs: 30_000 });
    await w.clock.advance(40_000);
    await w.restart({ downMs: 5 * MINUTE });
    await w.declare({ everyMs: 30_000 });
    await w.clock.advance(MINUTE);

    expect([await w.names(), w.after()]).toEqual([['beat'], [30_000, 340_000, 360_000, 390_000]]);
  });

  test.each([
    ['30 1 * * *', '2027-11-07', ['2027-11-07T05:30', '2027-11-08T06:30']],
    ['30 2 * * *', '2027-03-14', ['2027-03-14T07:00', '2027-03-15T06:30']],
  ])('%s in New York fires once on %s, whatever the zone of the host', async (cron, day, expected) => {
    for (const zone of ['UTC', 'America/New_York', 'Australia/Lord_Howe']) {
      vi.stubEnv('TZ', zone);
      const w = await quiet([], { clock: new ManualClock(Date.parse(day)) });
      await w.declare({ cron, timeZone: 'America/New_York' });
      await w.clock.advance(6 * HOUR + 10 * MINUTE);
      await w.restart();
      await w.clock.advance(36 * HOUR);
      vi.unstubAllEnvs();

      expect(w.fired.map((at) => new Date(at).toISOString().slice(0, 16))).toEqual(expected);
    }
  });

  test('one a year ahead and one a minute ahead each fire once, on time', async () => {
    const w = await quiet();
    const far = { name: 'far', at: new Date(w.clock.now() + 365 * DAY) };
    await w.declare(far);
    await w.declare({ name: 'near', at: w.clock.now() + MINUTE });
    await w.clock.advance(400 * DAY);
    await w.restart();
    await w.declare(far).then(w.idle);

    expect([w.after(), await w.names(), w.clock.pending]).toEqual([[MINUTE, 365 * DAY], [], 0]);
  });

  test('it speaks in its channel, else at home, and in a private history to the host', async () => {
    const w = await quiet(['A.', 'B.', 'C.'], { agent: { home: '#general' } });
    await w.declare({ name: 'a', at: w.clock.now() + 1000, channel: '#random' });
    await w.declare({ name: 'b', at: w.clock.now() + 2000 });
    await w.declare({ name: 'c', at: w.clock.now() + 3000, conversation: 'ada' });
    await w.clock.advance(3000);

    expect(w.requests[0].addedText).toMatch(/\[schedule\] "a", due at .*Look around\./);
    expect(w.posts()).toEqual(['random: A.', 'general: B.']);
    expect(w.events('speech')).toMatchObject([{ conversation: 'ada', text: 'C.' }]);
  });

  test('a changed declaration replaces it, and unschedule ends it for good', async () => {
    const w = await quiet();
    await w.declare({ everyMs: MINUTE, conversation: 'ada' });
    await w.declare({ everyMs: HOUR });
    expect(await w.framework.schedules('helper')).toMatchObject([
      { name: 'beat', owner: 'host', timing: { everyMs: HOUR }, nextAt: w.clock.now() + HOUR },
    ]);
    await w.clock.advance(HOUR);
    expect([await w.framework.unschedule('helper', 'beat'), w.clock.pending]).toEqual([true, 0]);
    await w.crash({ downMs: DAY }).then(w.idle);

    expect([w.after(), await w.framework.unschedule('helper', 'beat')]).toEqual([[HOUR], false]);
  });

  test('calls for one name take effect in their order, even if none is awaited', async () => {
    const w = await quiet();
    await Promise.all(['ada', 'bob'].map((conversation) => w.declare({ everyMs: HOUR, conversation })));
    await Promise.all([w.declare({ name: 'x', everyMs: HOUR }), w.framework.unschedule('helper', 'x')]);

    expect([await w.names('ada'), await w.names('bob'), await w.names()]).toEqual([[], ['beat'], []]);
  });

  test('it brings back a conversation that was unloaded', async () => {
    const w = await quiet([], { limits: { idleConversations: 0 } });
    await w.declare({ everyMs: HOUR, conversation: 'ada' });
    await w.declare({ name: 'other', everyMs: 40 * MINUTE, conversation: 'bob' });
    await w.clock.advance(3 * HOUR);

    expect(w.after().map((ms) => ms / MINUTE)).toEqual([40, 60, 80, 120, 120, 160, 180]);
  });

  test('firings do not pile up behind a sleep', async () => {
    const w = await quiet([call('sleep', { seconds: 3630 })], { agent: { enableTools: ['sleep'] } });
    await w.declare({ everyMs: MINUTE });
    await w.say('general', 'Rest.');
    await w.clock.advance(HOUR + MINUTE);

    expect(w.requests[1].text.match(/\[schedule\]/g)).toHaveLength(1);
    expect(w.after()).toEqual([3_630_000, HOUR + MINUTE]);
  });

  test.each([
    ['its own channel hears it', '#general', ['spoke'], ['heard']],
    ['another channel leaves it its turn', '#random', ['spoke', 'silent'], []],
  ])('a running turn of %s', async (_, channel, outcomes, drops) => {
    const w = await quiet([call('work'), 'Done.']);
    await w.declare({ at: w.clock.now() + 1000, channel });
    await w.say('general', 'Work.');
    await w.clock.advance(1000);
    w.work.release();
    await w.idle();

    expect([w.outcomes(), w.drops()]).toEqual([outcomes, drops]);
  });

  test('a firing whose commit fails happens once', async () => {
    const w = await quiet();
    await w.declare({ everyMs: HOUR });
    w.beforeCommit = vi.fn().mockRejectedValueOnce(new Error('disk full'));
    await w.clock.advance(2 * HOUR);

    expect(w.after()).toEqual([HOUR + 1000, 2 * HOUR]);
  });

  test.each([
    [{}, 'exactly one of at, everyMs and cron'],
    [{ everyMs: HOUR, cron: '0 9 * * *' }, 'exactly one'],
    [{ everyMs: 30 }, 'everyMs'],
    [{ at: '2027-03-01T09:00:00' }, 'with its zone'],
    [{ at: new Date(Number.NaN) }, 'expected a Date'],
    [{ cron: 'daily' }, 'no cron pattern'],
    [{ cron: '0 0 30 2 *' }, 'never fires'],
    [{ cron: '0 9 * * *', timeZone: 'Paris' }, 'no time zone'],
    [{ everyMs: HOUR, check: 'mail' }, 'no check named "mail"'],
    [{ everyMs: HOUR, channel: '#nowhere' }, 'no server has registered'],
    [{ everyMs: HOUR, channel: '#general', conversation: 'ada' }, 'only one of the two'],
    [{ everyMs: HOUR, conversation: '~[' }, 'cannot begin with "~"'],
  ])('%j is refused, and the old schedule stands', async (options, reason) => {
    const w = await quiet();
    await w.declare({ everyMs: DAY });

    await expect(w.declare(options)).rejects.toThrow(reason);
    expect(await w.framework.schedules('helper')).toMatchObject([{ timing: { everyMs: DAY } }]);
  });
});

describe('checks', () => {
  async function checked(mail) {
    const w = await quiet([], { checks: { mail } });
    await w.declare({ everyMs: MINUTE, check: 'mail' });
    return w;
  }

  test('only true or text wakes the model, which is shown the text', async () => {
    const answers = [false, undefined, '', 1, true, '3 unread'];
    const mail = vi.fn(() => answers.shift());
    const w = await checked(mail);
    await w.clock.advance(7 * MINUTE);

    expect(w.after()).toEqual([5 * MINUTE, 6 * MINUTE]);
    expect(w.requests[1].addedText).toContain('3 unread');
    expect(mail.mock.calls[0][0]).toMatchObject({ agent: 'helper', conversation: '~main', schedule: 'beat' });
  });

  test.each([
    ['throws', () => Promise.reject(new Error('boom'))],
    ['hangs', () => new Promise(() => {})],
  ])('one that %s wakes nobody, is reported, and runs again', async (_, fault) => {
    const w = await checked(vi.fn(() => true).mockImplementationOnce(fault));
    await w.clock.advance(2 * MINUTE);

    expect(w.events('error').map(({ error }) => error.code)).toEqual(['check-failed']);
    expect(w.after()).toEqual([2 * MINUTE]);
  });

  test('a schedule that is cancelled during its check neither fires nor comes back', async () => {
    const latch = new Latch();
    const w = await checked(() => latch.wait().then(() => true));
    await w.clock.advance(MINUTE);
    await w.framework.unschedule('helper', 'beat');
    latch.release();
    await w.clock.advance(HOUR);

    expect([w.fired, await w.names()]).toEqual([[], []]);
  });

  test.each(['restart', 'crash'])('one that a %s cuts runs again', async (cut) => {
    const w = await checked(vi.fn(() => true).mockReturnValueOnce(new Promise(() => {})));
    await w.clock.advance(MINUTE);
    await w[cut]().then(w.idle);

    expect([w.after(), w.events('error')]).toEqual([[MINUTE], []]);
  });
});

describe("the agent's schedule tool", () => {
  const set = (input, more) =>
    call('schedule', { action: 'set', name: 'tea', message: 'Tea!', ...input }, more);

  test('it leaves the turn and its prose alone, and fires in the same room after a crash', async () => {
    const w = await quiet([set({ in_seconds: 90 }, { text: 'I will.' }), 'It is set.', 'Tea is ready.']);
    await w.say('random', 'Remind me.').then(w.idle);
    await w.crash({ downMs: 89_999 }).then(w.idle);
    expect(w.posts()).toEqual(['random: I will.', 'random: It is set.']);
    await w.clock.advance(1);

    expect([w.posts()[2], await w.names()]).toEqual(['random: Tea is ready.', []]);
  });

  test('it lists all, and replaces or cancels only its own', async () => {
    const cancel = call('schedule', { action: 'cancel', name: 'beat' });
    const [first, second] = [3600, 60].map((every_seconds) => set({ name: 'beat', every_seconds }));
    const w = await quiet([first, second, call('schedule', { action: 'list' }), cancel, cancel, 'Done.']);
    await w.declare({ everyMs: DAY });
    await w.ask('Tidy up.');

    expect(w.requests[3].addedText.match(/every \d+ s/g)).toEqual(['every 86400 s', 'every 60 s']);
    expect(w.requests[5].addedText).toContain('Only the host can cancel its own');
    expect(await w.framework.schedules('helper')).toMatchObject([{ owner: 'host' }]);
  });

  test('one set in private is neither listed nor fired elsewhere', async () => {
    const script = [set({ in_seconds: 60 }), 'Set.', call('schedule', { action: 'list' }), 'None.', 'Tea.'];
    const w = await quiet(script, { channels: ['general', { id: 'dm', label: 'dm', private: true }] });
    await w.say('dm', 'Remind me.').then(w.idle);
    await w.say('general', 'Any plans?');
    await w.clock.advance(MINUTE);

    expect(w.requests[3].addedText).toContain('There are no schedules.');
    expect(w.posts()).toEqual(['dm: Set.', 'general: None.', 'dm: Tea.']);
  });

  test("it may name a host's check, and is held to its number of schedules", async () => {
    const mail = vi.fn(() => false);
    const script = [set({ cron: '0 * * * *', check: 'mail' }), set({ name: 'more', in_seconds: 5 }), 'Done.'];
    const w = await quiet(script, { checks: { mail }, limits: { schedules: 1 } });
    await w.ask('Watch the mail.');
    await w.clock.advance(2 * HOUR);

    expect(w.requests[2].addedText).toContain('which is the limit');
    expect([mail.mock.calls.length, w.fired]).toEqual([2, []]);
  });

  test.each([
    [{}, 'exactly one of'],
    [{ in_seconds: 0 }, 'in_seconds'],
    [{ in_seconds: 'soon' }, 'in_seconds'],
    [{ in_seconds: 5, at: '2027-03-01T09:00:00Z' }, 'exactly one of'],
    [{ at: '2020-01-01T00:00:00Z' }, 'has passed'],
    [{ at: 'tomorrow' }, 'with its zone'],
    [{ every_seconds: 5 }, 'every 60 seconds at most'],
    [{ cron: '0,1 0 9 * * *' }, 'every 60 seconds at most'],
    [{ cron: '61 * * * *' }, 'no cron pattern'],
    [{ cron: '0 9 * * *', time_zone: 'Mars' }, 'no time zone'],
    [{ in_seconds: 5, message: undefined }, 'give the message'],
    [{ in_seconds: 5, name: undefined }, 'give the name'],
    [{ in_seconds: 5, check: 'post' }, 'check: '],
  ])('%j arms nothing, and can be corrected in the same turn', async (input, reason) => {
    const w = await quiet([set(input), set({ name: 'right', in_seconds: 5 }), 'Set.'], {
      checks: { mail() {} },
    });
    await w.say('general', 'Remind me.').then(w.idle);

    expect(w.events('tool:finished').map(({ isError }) => isError)).toEqual([true, false]);
    expect(w.requests[1].addedText).toContain(reason);
    expect([await w.names(), w.outcomes()]).toEqual([['right'], ['spoke']]);
  });
});
