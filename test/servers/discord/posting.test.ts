import { Latch } from 'earshot/testing';
import { describe, expect, test } from 'vitest';
import { ada, bob, TYPE } from './mock-discord.js';
import { limited } from './mock-rest.js';
import { call, HEY, world } from './world.js';

const PATH = 'package.json';
const POST = /^POST .*messages$/;
const tries = (w) => w.discord.requests.filter((line) => POST.test(line)).length;
const results = (w) =>
  w.membrane.requests.flatMap(({ results }) => results).map(({ content }) => content[0].text);

test('long text is posted in parts of at most 2,000 characters', async () => {
  const text = 'word '.repeat(900).trim();
  const w = await (await world([text])).start();
  await w.ask();
  expect(w.discord.posts).toHaveLength(3);
  expect(w.discord.posts.map(({ content }) => content.trim()).join(' ')).toBe(text);
});

test.each([
  [undefined, false, 0, 1],
  [[], false, 0, 0],
  [['everyone', 'roles'], true, 1, 0],
])('with pings %j, words notify only whom the host allows', async (pings, everyone, roles, users) => {
  const text = `@everyone @here <@&5> <@${bob.id}>`;
  const w = await (await world([text, call('send_message', { content: text }), {}])).start({ pings });
  await w.ask();
  await w.ask();
  const pinged = w.discord.posts.map((post) => [
    post.mention_everyone,
    post.mention_roles.length,
    post.mentions.length,
  ]);
  expect(pinged).toEqual([
    [everyone, roles, users],
    [everyone, roles, users],
  ]);
});

test('shows typing while the agent works', async () => {
  const hold = new Latch();
  const w = await (await world([{ hold }])).start();
  const thread = w.discord.thread(w.general, 'bug');
  const asked = w.ask(thread);
  await w.until(() => w.discord.requests.some((line) => line.endsWith('typing')));
  hold.release();
  await asked;
  expect(w.discord.requests.filter((line) => line.endsWith('typing'))).toEqual([
    `POST /channels/${thread.id}/typing`,
  ]);
});

test('a rate limit delays a post for as long as Discord asks', async () => {
  const w = await (await world(['hello'])).start();
  w.discord.mishaps.push({ on: POST, ...limited(7) });
  await w.ask();
  await w.clock.advance(6900);
  await w.framework.runUntilIdle();
  expect(tries(w)).toBe(1);
  await w.clock.advance(200);
  await w.framework.runUntilIdle();
  expect(w.posts()).toEqual([[w.general.id, 'hello']]);
});

test.each([
  ['an error after it landed', [{ status: 502, lands: true }], 'delivered'],
  ['a cut after it landed', [{ lands: true }], 'delivered'],
  ['an error before it landed', [{ status: 500 }], 'delivered'],
  ['two errors', [{ status: 502, lands: true }, { status: 502 }], 'unknown'],
  ['a cut and then a rate limit', [{ lands: true }, limited(1)], 'unknown'],
])('a post that meets %s appears once', async (_, mishaps, outcome) => {
  const w = await (await world(['hello'], { fallback: {} })).start();
  w.discord.mishaps.push(...mishaps.map((mishap) => ({ on: POST, ...mishap })));
  await w.ask();
  await w.clock.advance(600_000);
  await w.framework.runUntilIdle();
  expect(w.settled.map((each) => each.outcome)).toEqual([outcome]);
  expect([tries(w), w.discord.posts.length]).toEqual([2, 1]);
});

test("a refused post reports Discord's reason", async () => {
  const w = await (await world(['hello', {}])).start();
  w.general.readOnly = true;
  await w.ask();
  expect(w.settled).toMatchObject([{ outcome: 'refused', reason: 'Discord said: Missing Permissions' }]);
  expect(tries(w)).toBe(1);
});

describe('send tools', () => {
  test('a send counts as the answer to a message heard meanwhile, which then gets no turn', async () => {
    const hold = new Latch();
    const w = await world([
      { hold, ...call('channel_list', {}) },
      call('send_message', { channelId: '#general', content: 'both' }),
      {},
    ]);
    await w.start();
    const drops = [];
    w.framework.on('wake:dropped', ({ reason }) => drops.push(reason));
    const asked = w.ask();
    await w.until(() => w.membrane.requests.length === 1);
    const second = w.discord.say(w.general, bob, `${HEY} me too`);
    await w.until(() => w.writes.some(({ messageId }) => messageId === second.id));
    hold.release();
    await asked;
    expect(w.posts()).toEqual([[w.general.id, 'both']]);
    expect(drops).toEqual(['answered']);
  });

  test('reply_message quotes the message that started the turn', async () => {
    const script = [
      call('reply_message', { messageId: '5', content: 'no' }),
      call('reply_message', { content: 'yes' }),
      {},
    ];
    const w = await (await world(script)).start();
    const { messageId } = await w.ask(w.discord.thread(w.general, 'bug'));
    expect(results(w)[0]).toContain('Nothing was sent: Discord said: Invalid Form Body');
    expect(w.discord.posts).toMatchObject([{ content: 'yes', message_reference: { message_id: messageId } }]);
  });

  test("send_dm's words are in the private conversation when the answer comes", async () => {
    const w = await (
      await world([call('send_dm', { userId: bob.id, content: 'your build broke' }), {}, {}])
    ).start();
    await w.ask();
    await w.say(w.discord.dm(bob), bob, 'which?');
    expect(w.posts()).toEqual([[w.discord.dm(bob).id, 'your build broke']]);
    expect(w.membrane.requests[2].conversation).not.toBe(w.membrane.requests[0].conversation);
    expect(w.membrane.requests[2].text).toContain('your build broke');
  });

  test('files hold what the model wrote, even where that is a path', async () => {
    const files = [
      { name: 'a.txt', data: PATH },
      { name: 'b.bin', data: 'AP8=', encoding: 'base64' },
    ];
    const bad = { file: { name: 'c.bin', data: '%', encoding: 'base64' } };
    const script = [
      call('send_files', { files }),
      call('send_file', { file: files[1], content: 'here' }),
      call('send_file', bad),
      {},
    ];
    const w = await (await world(script)).start();
    await w.ask();
    const binary = { name: 'b.bin', bytes: Buffer.from([0, 255]) };
    expect(w.discord.posts.map(({ content, files }) => [content, files])).toEqual([
      ['', [{ name: 'a.txt', bytes: Buffer.from(PATH) }, binary]],
      ['here', [binary]],
    ]);
    expect(results(w)[2]).toContain('not base64');
  });

  test('reach nothing that the host did not allow', async () => {
    const w = await world();
    const { discord, general } = w;
    const random = discord.channel(w.guild, 'random');
    const archived = discord.thread(random, 'old', TYPE.publicThread, true);
    const names = [
      '#random',
      random.id,
      archived.id,
      `#general/${random.id}`,
      discord.dm(ada).id,
      '#general/..',
    ];
    const calls = [
      ...names.map((channelId) => ({ name: 'send_message', input: { channelId, content: 'x' } })),
      { name: 'reply_message', input: { channelId: random.id, content: 'x' } },
      { name: 'send_file', input: { channelId: random.id, file: { name: 'a', data: 'x' } } },
      { name: 'send_dm', input: { userId: ada.id, content: 'x' } },
    ];
    w.membrane.add({ calls }, {});
    await w.start({ channels: [general.id] });
    await w.ask();
    expect(results(w)).toEqual(calls.map(() => expect.stringMatching(/Nothing was sent: .*host allows/)));
    expect(tries(w)).toBe(0);
  });

  test('say when to try again after a long rate limit, and when a message may have landed', async () => {
    const send = call('send_message', { content: 'x' });
    const w = await (await world([send, send, {}])).start();
    w.discord.mishaps.push(
      { on: POST, ...limited(60) },
      { on: POST, status: 500 },
      { on: POST, status: 500 },
    );
    await w.ask();
    expect(results(w)).toEqual([
      expect.stringContaining('Try again in 61 s'),
      expect.stringContaining('may have been delivered'),
    ]);
  });
});
