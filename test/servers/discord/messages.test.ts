import { describe, expect, test } from 'vitest';
import { ada, BOT, bob, ci } from './mock-discord.js';
import { HEY, world } from './world.js';

const lastRequest = (w) => w.membrane.requests.at(-1);

test('tags say who spoke, and whether to the bot', async () => {
  const w = await (await world([], { fallback: {} })).start();
  const tags = async (...args) => (await w.say(w.general, ...args)).tags.join(' ').replaceAll('chat:', '');
  const own = w.discord.say(w.general, BOT, `${HEY} mine`);
  expect((await w.heard(own)).tags).toEqual(['chat:from-self', 'chat:ambient']);
  expect(await tags(ada, `@everyone <@${bob.id}>`)).toBe('from-human ambient');
  expect(await tags(ci, 'built')).toBe('from-bot ambient');
  expect(await tags(bob, 'hook', { webhook_id: '7' })).toBe('from-bot ambient');
  expect(w.membrane.requests).toHaveLength(0);
  expect(await tags(ada, HEY)).toBe('from-human mention');
  expect(await tags(ada, `<@&${w.guild.roles[1].id}>`)).toBe('from-human mention');
  expect(await tags(ada, 'yes', { replyTo: own })).toBe('from-human reply');
  expect(w.membrane.requests).toHaveLength(3);
});

test('shows names, replies, forwards, embeds and stickers as text, and no notices of Discord', async () => {
  const w = await (await world()).start();
  const say = (...args) => w.discord.say(w.general, ...args);
  const first = say(ada, `ask <@${bob.id}>`);
  say(bob, 'sure', { replyTo: first, sticker_items: [{ id: '1', name: 'wave' }] });
  say(bob, '', {
    message_reference: { type: 1, channel_id: w.general.id, message_id: '5' },
    message_snapshots: [{ message: { content: 'old news' } }],
  });
  say(ci, '', { embeds: [{ type: 'rich', title: 'Build 41', fields: [{ name: 'State', value: 'red' }] }] });
  say(bob, '', { type: 7 });
  await w.sync();
  expect(w.texts()).toEqual([
    'ask @bob',
    '[in reply to "ada": "ask @bob"]\nsure\n[sticker "wave"]',
    '[forwarded] old news',
    '[embed]\nBuild 41\nState: red',
  ]);
});

describe('edits and deletions', () => {
  test('a message edited fifty times before the agent looks is read once, in its last form', async () => {
    const w = await (await world([{}])).start();
    const message = w.discord.say(w.general, bob, 'version 0');
    await w.heard(message);
    for (let n = 1; n <= 50; n++) w.discord.edit(message, `version ${n}`);
    await w.ask();
    expect(lastRequest(w).text.match(/version \d+/g)).toEqual(['version 50']);
    expect(new Set(w.writes.map(({ eventId }) => eventId)).size).toBe(52);
  });

  test("an edit follows what was read, with the message's own addressing", async () => {
    const w = await (await world(['first', {}, 'second'])).start();
    await w.ask();
    const reply = w.discord.say(w.general, ada, 'at 3', { replyTo: w.discord.posts[0] });
    await w.heard(reply);
    w.discord.edit(reply, 'at 4');
    await w.sync();
    expect(lastRequest(w).addedText).toMatch(/to you[\s\S]*edited[\s\S]*at 4/);
  });

  test("a link's preview or a pin is no edit, even of a message that was once edited", async () => {
    const w = await world();
    const old = w.discord.say(w.general, ada, 'rules');
    w.discord.edit(old, `${HEY} rules`);
    await w.clock.advance(60_000);
    await w.start();
    const message = w.discord.say(w.general, ada, 'a link');
    await w.heard(message);
    w.discord.touch(message, { embeds: [{ type: 'link', title: 'A page' }] });
    w.discord.edit(message, 'two links');
    w.discord.touch(message, { pinned: true });
    w.discord.touch(old, { pinned: true });
    await w.sync();
    expect(w.texts()).toEqual(['a link', expect.stringContaining('two links')]);
  });

  test('messages deleted unread leave no trace', async () => {
    const w = await (await world([{}])).start();
    const messages = [1, 2, 3].map((n) => w.discord.say(w.general, bob, `oops ${n}`));
    await w.heard(messages[2]);
    w.discord.delete(messages[0]);
    w.discord.delete(messages[1], messages[2]);
    await w.ask();
    expect(lastRequest(w).text).not.toMatch(/oops|was deleted/);
  });

  test('deleting a mention that was read wakes the agent, and deleting an unknown message does not', async () => {
    const w = await world([{}, {}]);
    const unknown = w.discord.say(w.general, bob, `${HEY} long ago`);
    await w.clock.advance(60_000);
    await w.start();
    const mention = w.discord.say(w.general, ada, `${HEY} deploy`);
    await w.heard(mention);
    w.discord.delete(unknown);
    await w.sync();
    expect(w.writes.at(-2)).toMatchObject({ tags: ['chat:ambient'], coalesce: { retract: true } });
    expect(w.membrane.requests).toHaveLength(1);
    w.discord.delete(mention);
    await w.sync();
    expect(lastRequest(w).addedText).toMatch(/"ada".*to you.*\n.*09:01:00Z was deleted/);
  });
});

describe('attachments', () => {
  const shown = ({ content }) =>
    content.map((block) => block.data ?? block.text.replace(/.*not shown: |]$/g, ''));

  test('an image reaches the model, and a slow one keeps its place', async () => {
    const w = await (await world([{}])).start();
    const held = [];
    const slow = w.discord.attachment('a.png', (response) => held.push(response));
    await w.sync();
    w.discord.say(w.general, ada, 'first', { attachments: [slow] });
    const second = w.discord.say(w.general, ada, `${HEY} second`);
    await w.until(() => held.length === 1);
    held[0].writeHead(200, { 'content-type': 'image/png' }).end('png');
    await w.heard(second);
    expect(lastRequest(w).text).toMatch(/first\n\[image\/png][\s\S]*second/);
  });

  test('what is too large, too slow, too many, elsewhere or no image becomes a note', async () => {
    const w = await (await world()).start({ images: { bytes: 10, count: 5 } });
    const { discord } = w;
    const elsewhere = `${discord.origin}/cdn/../elsewhere`;
    const attachments = [
      discord.attachment('good.png', 'png'),
      discord.attachment('big.png', 'png', { size: 11 }),
      discord.attachment('report.pdf', 'pdf', { content_type: 'application/pdf' }),
      discord.attachment('foreign.png', 'png', { url: elsewhere }),
      discord.attachment('liar.png', 'x'.repeat(11)),
      discord.attachment('moved.png', (response) => response.writeHead(302, { location: elsewhere }).end()),
      discord.attachment('gone.png', (response) => response.writeHead(404).end()),
      discord.attachment('fifth.png', 'png'),
      discord.attachment('sixth.png', 'png'),
    ];
    expect(shown(await w.say(w.general, ada, '', { attachments }))).toEqual([
      'cG5n',
      'it is too large',
      'it is no PNG, JPEG, GIF or WebP image',
      'it is not hosted by Discord',
      'it is too large',
      'the download failed',
      'the download failed',
      'cG5n',
      'too many images',
    ]);
    expect(discord.requests.join()).not.toMatch(/elsewhere|big|report|sixth/);

    const message = discord.say(w.general, ada, 'look', {
      attachments: [discord.attachment('hung.png', () => {})],
    });
    await w.until(() => discord.requests.at(-1).endsWith('hung.png'));
    await w.clock.advance(10_000);
    expect(shown(await w.heard(message))).toEqual(['look', 'the download took too long']);
  });

  test("an image over the runtime's limit does not cost the words", async () => {
    const w = await (await world()).start({}, { limits: { mediaBytes: 2 } });
    const write = await w.say(w.general, ada, 'look', {
      attachments: [w.discord.attachment('a.png', 'png')],
    });
    expect(shown(write)).toEqual(['look', 'the host did not take it']);
  });
});
