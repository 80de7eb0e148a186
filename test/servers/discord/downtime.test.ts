import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { ada, TOKEN } from './mock-discord.js';
import { HEY, world } from './world.js';

describe('catching up', () => {
  test('a restart brings what was missed, in order, once, and nothing from before the first start', async () => {
    const w = await world(['back']);
    const { discord, general } = w;
    const thread = discord.thread(general, 'bug');
    discord.say(general, ada, `${HEY} ancient`);
    await w.clock.advance(1000);
    await w.start();
    await w.say(general, ada, 'before');
    await w.stop();
    discord.say(general, ada, 'missed 1');
    discord.say(general, ada, 'missed 2');
    const inThread = discord.say(thread, ada, HEY);
    await w.clock.advance(1000);
    await w.start();
    await w.say(general, ada, 'after');
    await w.heard(inThread);
    expect(w.texts().filter((text) => text !== '@earshot')).toEqual([
      'before',
      'missed 1',
      'missed 2',
      'after',
    ]);
    expect(w.posts()).toEqual([[thread.id, 'back']]);
  });

  test('a quiet channel costs no request', async () => {
    const w = await (await world()).start();
    const random = w.discord.channel(w.guild, 'random');
    await w.sync(random);
    await w.stop();
    w.discord.requests.length = 0;
    await w.start();
    await w.sync();
    expect(w.discord.requests.join()).not.toContain(random.id);
  });

  test('takes the newest messages up to the bounds, and says that others are left out', async () => {
    const w = await (await world()).start();
    const random = w.discord.channel(w.guild, 'random');
    await w.stop();
    w.discord.say(random, ada, 'stale');
    await w.clock.advance(61_000);
    const texts = Array.from({ length: 130 }, (_, n) => `m${n}`);
    for (const text of texts) w.discord.say(w.general, ada, text);
    await w.start({ catchUp: { messages: 120, maxAgeMs: 60_000 } });
    await Promise.all([w.sync(), w.sync(random)]);
    const [notice, ...rest] = w.texts();
    expect(notice).toContain('are not shown');
    // The message of `sync` is among the newest 120 if it comes before the first page is fetched.
    expect([texts.slice(10), texts.slice(11)]).toContainEqual(rest);
  });

  test.each([
    ['a retry', (w) => w.clock.advance(1000)],
    ['a restart', (w) => w.stop().then(() => w.start())],
  ])(
    'a message that was not acknowledged comes again with %s, though later ones were',
    async (_, recover) => {
      const w = await (await world()).start();
      await w.sync();
      w.refuses = ({ content }) => content[0].text === 'lost';
      const lost = w.discord.say(w.general, ada, 'lost');
      await w.say(w.general, ada, 'later');
      expect(w.errors).toEqual([expect.stringContaining('the disk is full')]);
      w.refuses = () => false;
      await recover(w);
      await w.heard(lost);
      expect(w.texts().slice(0, 2)).toEqual(['later', 'lost']);
    },
  );

  test('what comes while a thousand events wait is not held, but fetched afterwards', async () => {
    const w = await (await world()).start();
    const random = w.discord.channel(w.guild, 'random');
    const held = [];
    const slow = w.discord.attachment('a.png', (response) => held.push(response));
    await w.sync();
    w.discord.say(w.general, ada, 'slow', { attachments: [slow] });
    await w.until(() => held.length === 1);
    const texts = Array.from({ length: 1050 }, (_, n) => `m${n}`);
    const messages = texts.map((text) => w.discord.say(w.general, ada, text));
    await w.sync(random);
    expect(w.errors).toEqual([expect.stringContaining('1000 events')]);
    held[0].end();
    await w.heard(messages.at(-1));
    await w.say(w.general, ada, 'after');
    expect(w.texts()).toEqual(['slow', ...texts, 'after']);
  });

  test('while history cannot be fetched, new messages are still heard', async () => {
    const w = await (await world()).start();
    await w.stop();
    const missed = w.discord.say(w.general, ada, 'missed');
    w.discord.mishaps.push({ on: /^GET .*messages$/, status: 500 });
    await w.start();
    await w.say(w.general, ada, 'new');
    await w.clock.advance(1000);
    await w.heard(missed);
    expect(w.texts()).toEqual(['new', 'missed']);
  });
});

describe('the connection', () => {
  test('is resumed after a cut', async () => {
    const w = await (await world()).start();
    await w.sync();
    w.discord.gateway.drop();
    await w.say(w.general, ada, 'meanwhile');
    expect(w.discord.gateway).toMatchObject({ identifies: 1, resumes: 1 });
    expect(w.errors).toEqual([]);
  });

  test('catches up where it cannot be resumed, and posts meanwhile', async () => {
    const w = await (await world()).start();
    await w.sync();
    w.discord.gateway.drop({ forget: true });
    const missed = w.discord.say(w.general, ada, 'meanwhile');
    await w.until(() => w.errors.length === 1);
    await w.framework.channels.handleChannelToolCall('channel_publish', {
      channelId: '#general',
      content: 'hi',
    });
    expect(w.posts()).toEqual([[w.general.id, 'hi']]);
    await w.clock.advance(5000);
    await w.heard(missed);
    expect(w.discord.gateway).toMatchObject({ identifies: 2, resumes: 0 });
  });

  test('is tried again with back-off while Discord is down at the start', async () => {
    const w = await world(['here now']);
    w.discord.down = true;
    await w.start();
    const early = w.discord.say(w.general, ada, HEY);
    const delays = [5, 5, 5, 8, 16, 32, 64, 128, 256, 300, 300];
    for (const [index, seconds] of delays.entries()) {
      await w.until(() => w.errors.length > index);
      expect(w.errors[index]).toContain(`next login is in ${seconds} s`);
      w.discord.down = index < delays.length - 1;
      await w.clock.advance(seconds * 1000);
    }
    await w.heard(early);
    expect(w.posts()).toEqual([[w.general.id, 'here now']]);
  });

  test.each([
    ['a wrong token', (discord) => (discord.token = 'another'), /invalid token/],
    ['a missing intent', (discord) => (discord.gateway.contentIntent = false), /Message Content intent/],
  ])('%s is named, and the token is never logged', async (_, spoil, advice) => {
    const w = await world();
    spoil(w.discord);
    await w.start();
    await w.until(() => w.errors.length > 0);
    expect(w.errors).toEqual([expect.stringMatching(advice)]);
    expect([...w.logs, ...w.errors].join()).not.toContain(TOKEN.split('.').at(-1));
  });

  test('leaves no request open after a stop during the login', async () => {
    const w = await world();
    const unanswered = new Promise((hold) => w.discord.files.set('/api/v10/gateway/bot', hold));
    const starting = w.start();
    const closed = once(await unanswered, 'close');
    await Promise.all([w.stop(), starting]);
    // The client's own time limit, which would close it too, is 15 s.
    await closed;
    expect(w.errors).toEqual([]);
  }, 10_000);

  test('is not made again after a stop, whenever that comes', async () => {
    const [cut, opening] = await Promise.all([world(), world()]);
    await cut.start();
    cut.discord.gateway.drop();
    await setTimeout(50);
    await cut.stop();

    opening.discord.gateway.stalled = [];
    const starting = opening.start();
    await opening.until(() => opening.discord.gateway.stalled.length === 1);
    const stopping = opening.stop();
    await setTimeout(50);
    opening.discord.gateway.stalled[0].destroy();
    await Promise.all([starting, stopping]);

    // discord.js reconnects after 500 ms of real time, and no event marks its absence.
    await setTimeout(700);
    for (const { discord, clock } of [cut, opening]) {
      expect(discord.requests.filter((line) => line === 'UPGRADE')).toHaveLength(1);
      expect([discord.gateway.connections, clock.pending]).toEqual([0, 0]);
    }
  });
});
