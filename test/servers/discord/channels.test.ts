import { Latch } from 'earshot/testing';
import { expect, test } from 'vitest';
import { ada, bob, TYPE } from './mock-discord.js';
import { call, HEY, world } from './world.js';

test('registers what the bot can see, as private where @everyone cannot read', async () => {
  const w = await world();
  const { discord, guild } = w;
  discord.channel(guild, 'staff', discord.hidden(guild));
  discord.channel(guild, 'board', discord.hidden(guild, { bot: false }));
  discord.channel(guild, 'Lobby', { type: TYPE.category });
  discord.channel(guild, 'Help Desk', { type: TYPE.forum });
  await w.start();
  await w.sync();
  expect(w.labels()).toEqual(['general public', 'help-desk public', 'staff private']);
});

test('follows channels as they are created, renamed, hidden and deleted', async () => {
  const w = await (await world()).start();
  const { discord, guild } = w;
  const [plans, old] = [discord.channel(guild, 'plans'), discord.channel(guild, 'old')];
  await w.sync();
  expect(w.labels()).toEqual(['general public', 'old public', 'plans public']);
  discord.update(plans, { name: 'secrets', ...discord.hidden(guild) });
  discord.remove(old);
  await w.sync();
  expect(w.labels()).toEqual(['general public', 'secrets private']);
  discord.gateway.dispatch('GUILD_ROLE_UPDATE', {
    guild_id: guild.id,
    role: { ...guild.roles[0], permissions: '0' },
  });
  await w.sync();
  expect(w.labels()).toEqual(['general private', 'secrets private']);
});

test('channels of one name get labels that tell them apart', async () => {
  const w = await (await world(['>>>#general@rust-fans\nover here'])).start();
  const other = w.discord.guild('Rust / Fans');
  const there = w.discord.channel(other, 'general');
  const twins = [w.discord.channel(other, 'twin'), w.discord.channel(other, 'twin')];
  await w.ask();
  expect(w.labels()).toEqual([
    'general@acme-inc public',
    'general@rust-fans public',
    ...twins.map(({ id }) => `twin~${id} public`),
  ]);
  expect(w.posts()).toEqual([[there.id, 'over here']]);
  w.discord.gateway.dispatch('GUILD_DELETE', { id: other.id });
  await w.sync();
  expect(w.labels()).toEqual(['general public']);
});

test('answers in a public thread, also one that was archived at the start', async () => {
  const w = await world(['in the thread']);
  const thread = w.discord.thread(w.general, 'bug', TYPE.publicThread, true);
  await w.start();
  expect(await w.ask(thread)).toMatchObject({ channelId: w.general.id, threadId: thread.id });
  expect(w.posts()).toEqual([[thread.id, 'in the thread']]);
});

test('a private thread stays out of the history of its public parent', async () => {
  const w = await (await world(['noted', 'hello'])).start();
  const thread = w.discord.thread(w.general, 'pay', TYPE.privateThread);
  await w.say(thread, ada, `${HEY} the salary is 41`);
  await w.ask();
  expect(w.membrane.requests[0].text).toContain('salary');
  expect(w.membrane.requests[1].text).not.toMatch(/salary|noted/);
  expect(w.posts()).toEqual([
    [thread.id, 'noted'],
    [w.general.id, 'hello'],
  ]);
  expect(w.labels()).toEqual(['general public', 'general.pay private']);
  w.discord.remove(thread);
  await w.sync();
  expect(w.labels()).toEqual(['general public']);
});

test('a direct message is private, and is caught up on after a restart', async () => {
  const w = await (await world(['one', 'two'])).start();
  const dm = w.discord.dm(ada);
  expect((await w.say(dm, ada, 'psst')).tags).toEqual(['chat:from-human', 'chat:dm']);
  await w.stop();
  const missed = w.discord.say(dm, ada, 'still there?');
  await w.start();
  await w.heard(missed);
  expect(w.posts()).toEqual([
    [dm.id, 'one'],
    [dm.id, 'two'],
  ]);
  expect(w.labels()).toEqual(['@ada private', 'general public']);
});

test('a first direct message is heard while send_dm is opening the same channel', async () => {
  const w = await (await world(['hello'])).start();
  const storing = new Latch();
  w.beforeSet = () => {
    w.beforeSet = () => {};
    return storing.wait();
  };
  const sending = w.framework.executeToolCall('helper', 'send_dm', { userId: ada.id, content: 'hi' });
  await storing.reached;
  w.discord.say(w.discord.dm(ada), ada, 'psst');
  await w.until(() => w.posts().length === 1);
  storing.release();
  await sending;
  expect(w.posts().map(([, text]) => text)).toEqual(['hello', 'hi']);
});

test('hears only the guilds, channels and people that the host allows', async () => {
  const w = await world(['hi']);
  const { discord, guild, general } = w;
  const random = discord.channel(guild, 'random');
  const abroad = discord.channel(discord.guild('Other'), 'abroad');
  await w.start({ guilds: [guild.id], channels: [general.id, abroad.id], directMessages: [ada.id] });
  for (const channel of [random, discord.thread(random, 'side'), abroad, discord.dm(bob)])
    discord.say(channel, bob, `${HEY} barred`);
  await w.until(() => discord.requests.includes(`GET /channels/${discord.dm(bob).id}`));
  await w.say(discord.dm(ada), ada, 'allowed');
  expect(w.texts()).toEqual(['allowed']);
  expect(w.labels()).toEqual(['@ada private', 'general public']);
});

test('a thread id cannot carry a post to another channel', async () => {
  const w = await world();
  const random = w.discord.channel(w.guild, 'random');
  const targets = [
    random,
    w.discord.thread(random, 'side'),
    w.discord.thread(w.general, 'pay', TYPE.privateThread),
  ];
  const calls = targets.flatMap(
    ({ id }) => call('channel_publish', { channelId: '#general', threadId: id, content: 'x' }).calls,
  );
  w.membrane.add({ calls }, {});
  await w.start({ channels: [w.general.id] });
  await w.ask();
  expect(w.settled.map(({ outcome }) => outcome)).toEqual(['refused', 'refused', 'refused']);
  expect(w.posts()).toEqual([]);
});
