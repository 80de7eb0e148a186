import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { sqliteStore } from 'earshot';
import { Latch, MockChannelServer } from 'earshot/testing';
import * as fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { call, POSTGRES, publish, skip, world } from '../harness.js';

let events = 0;

/** A world with one message in `#general` that can be written, edited and deleted. Each gives its outcome. */
async function thread(script, options) {
  const w = await world(script, options);
  const send = (text, coalesce, more) =>
    w.say('general', text, {
      messageId: 'm1',
      eventId: `e${events++}`,
      coalesce: { key: 'm1', ...coalesce },
      ...more,
    });
  const outcome = async (receipt) => (await receipt).coalesce.outcome;
  return Object.assign(w, {
    send,
    create: (text, more) => outcome(send(text, { initial: true }, more)),
    edit: (text, more) => outcome(send(text, {}, more)),
    remove: (text = 'It was deleted.', more = {}) => outcome(send(text, { retract: true }, more)),
    /** Has the agent read whatever waits, and returns all that it has been shown. */
    look: () => w.ask('Look.').then(() => w.requests.at(-1).text),
  });
}

const ambient = { ambient: true };
const quiet = { fallback: skip() };

describe('an edit', () => {
  test('fifty times before the agent looks is read once, in its last form', async () => {
    const w = await thread([call('work'), 'Answered both.']);
    await w.say('general', 'Start.');
    await w.work.reached;
    const outcomes = [await w.create('version-0')];
    for (let n = 1; n <= 50; n++) outcomes.push(await w.edit(`version-${n}`));
    w.work.release();
    await w.idle();

    expect(outcomes).toEqual(['first', ...Array(50).fill('replaced')]);
    expect(w.requests[1].text.match(/version-\d+/g)).toEqual(['version-50']);
    expect(w.drops()).toEqual(['answered']);
  });

  test('in the same tick as its message replaces it too', async () => {
    const w = await thread(['Seen.']);
    const outcomes = await Promise.all([w.create('draft-a'), w.edit('draft-b'), w.edit('draft-c')]);
    await w.idle();

    expect(outcomes).toEqual(['first', 'replaced', 'replaced']);
    expect(w.requests[0].text.match(/draft-\w/g)).toEqual(['draft-c']);
  });

  test('follows what was read, and leaves it as it was', async () => {
    const w = await thread(['One.', 'Two.']);
    await w.create('the original').then(w.idle);
    expect(await w.edit('the correction')).toBe('appended');
    await w.idle();

    expect(w.requests[1].continues).toBe(true);
    expect(w.requests[1].text).toMatch(/the original.*the correction/s);
  });

  test('follows what a failed request carried', async () => {
    const w = await thread([{ fail: new Error('down') }]);
    await w.create('the original').then(w.idle);
    expect(await w.edit('the correction')).toBe('appended');
  });

  test('of a subject whose birth was not seen claims nothing', async () => {
    const w = await thread([]);
    expect(await w.edit('out of the blue', ambient)).toBe('appended');
    expect(await w.remove(undefined, ambient)).toBe('noted');
  });

  test('still replaces after a crash, and its repeat has no effect and the same receipt', async () => {
    const w = await thread([], quiet);
    await w.send('draft-a', { initial: true }, { ...ambient, eventId: 'a' });
    await w.crash();
    const receipt = await w.send('draft-b', {}, { ...ambient, eventId: 'b' });
    await w.edit('draft-c', ambient);
    await w.crash();

    expect(receipt).toEqual({ accepted: true, coalesce: { outcome: 'replaced', priorEventId: 'a' } });
    expect(await w.send('draft-b', {}, { ...ambient, eventId: 'b' })).toEqual(receipt);
    expect((await w.look()).match(/draft-\w/g)).toEqual(['draft-c']);
  });

  test('touches no subject of another channel, scope or server', async () => {
    const [chat, other] = [
      new MockChannelServer('chat', { channels: ['a', 'b'] }),
      new MockChannelServer('other'),
    ];
    const w = await thread([], { ...quiet, servers: [chat, other] });
    const push = (server, text, channelId, scope) =>
      server.push(text, { channelId, tags: ['chat:ambient'], coalesce: { key: 'k', scope } });
    await Promise.all([
      push(chat, 'v-1', 'a'),
      push(chat, 'v-2', 'b'),
      push(chat, 'v-3'),
      push(chat, 'v-4', undefined, 'docs'),
      push(other, 'v-5'),
    ]);

    expect((await w.look()).match(/v-\d/g)).toHaveLength(5);
  });

  test('that is pushed with only its text keeps its author, thread and addressing', async () => {
    const w = await thread([], quiet);
    await w.create('teh typo', { ...ambient, author: 'bob', threadId: 't1' });
    await w.chat.push('the typo', { channelId: 'general', tags: ['chat:edited'], coalesce: { key: 'm1' } });
    await w.idle();

    expect(w.requests).toEqual([]);
    expect(await w.look()).toMatch(/#general\/t1\] "bob".*\n\| the typo/);
  });

  test('under the same key but of another message takes nothing from the one before', async () => {
    const w = await thread([], quiet);
    await w.create('first', { ...ambient, threadId: 't1' });
    await w.edit('second', { messageId: 'm2', tags: [] }).then(w.idle);
    expect(w.events('turn:started').map(({ locus }) => locus)).toEqual([
      { serverId: 'chat', channelId: 'general' },
    ]);
  });

  test("of the agent's own post does not wake it", async () => {
    const w = await thread(['Hello.'], quiet);
    await w.say('general', 'Hi.').then(w.idle);
    await w.create('Hello.', { messageId: w.chat.posts[0].messageId, tags: ['chat:from-bot'] });
    await w.chat.push('Hello, with a preview.', { channelId: 'general', coalesce: { key: 'm1' } });
    await w.idle();

    expect(w.requests).toHaveLength(1);
    expect(await w.look()).toMatch(/\] you at .*\n\| Hello, with a preview/);
  });

  test('of a post made from another conversation follows its one copy', async () => {
    const w = await thread([publish({ channelId: '#dm', content: 'psst-1' })], {
      ...quiet,
      agent: { reach: 'all' },
      channels: ['general', { id: 'dm', label: 'dm', private: true }],
    });
    await w.say('general', 'Tell them.').then(w.idle);
    const { messageId } = w.chat.posts[0];
    const echo = (text, coalesce) =>
      w.say('dm', text, { messageId, eventId: text, coalesce: { key: 'k', ...coalesce } });
    await echo('psst-1', { initial: true });
    await w.say('dm', 'Yes?').then(w.idle);
    expect((await echo('psst-2')).coalesce.outcome).toBe('appended');
    await w.say('dm', 'And?').then(w.idle);

    expect(w.requests.at(-1).text.match(/psst-\d/g)).toEqual(['psst-1', 'psst-2']);
  });

  test('that adds a mention earns a wake, and one that removes it takes the wake away', async () => {
    const gate = {
      policies: [{ name: 'wait', match: { tagsAny: ['chat:addressed'] }, behavior: { debounce: 1000 } }],
    };
    const w = await thread(['Here.'], { gate });
    await w.create('@helper hello');
    await w.edit('hello', ambient);
    await w.clock.advance(5000);
    expect([w.requests.length, w.drops()]).toEqual([0, ['gone']]);

    await w.edit('@helper hello again');
    await w.clock.advance(1000);
    expect(w.posts()).toEqual(['general: Here.']);
  });

  test('without end neither starves its own wake nor delays another', async () => {
    const gate = { policies: [{ name: 'wait', match: {}, behavior: { debounce: 1000, maxWait: 3600_000 } }] };
    const w = await thread(['Got it.'], { gate });
    await w.create('version-0');
    await w.say('general', 'Unrelated.');
    for (let n = 1; n <= 3; n++) await w.clock.advance(300).then(() => w.edit(`version-${n}`));
    expect(w.requests).toEqual([]);
    await w.clock.advance(100);

    expect(w.requests[0].text.match(/version-\d+/g)).toEqual(['version-3']);
  });

  test('does not restart the longest wait of a busy room', async () => {
    const gate = { policies: [{ name: 'wait', match: {}, behavior: { debounce: 1000, maxWait: 2000 } }] };
    const w = await thread(['Got it.'], { gate });
    await w.create('version-0');
    for (let n = 1; n <= 3; n++) {
      await w.clock.advance(600);
      await Promise.all([w.edit(`version-${n}`), w.say('general', 'Unrelated.')]);
    }
    expect(w.requests).toEqual([]);
    await w.clock.advance(200);
    expect(w.requests).toHaveLength(1);
  });

  test('that comes while its message is being placed follows it', async () => {
    const w = await thread([], quiet);
    await w.create('the original', ambient);
    const placing = new Latch();
    w.beforeCommit = (changes) => changes.some(({ op }) => op === 'append') && placing.wait();
    const looking = w.look();
    await placing.reached;
    const editing = w.edit('the correction', ambient);
    await w.settle();
    placing.release();
    await looking;

    expect(await editing).toBe('appended');
    expect(await w.look()).toMatch(/the original.*the correction/s);
  });

  test('holds back the placing of its message until it is stored', async () => {
    const w = await thread([], quiet);
    // Among several processes, only a conversation that is loaded can be held back.
    await w.look();
    await w.create('draft-a', ambient);
    const storing = new Latch();
    w.beforeCommit = (changes) => changes.some(({ op }) => op === 'withdraw') && storing.wait();
    const editing = w.edit('draft-b', ambient);
    await storing.reached;
    const looking = w.look();
    await w.settle();
    storing.release();

    expect(await editing).toBe('replaced');
    expect((await looking).match(/draft-\w/g)).toEqual(['draft-b']);
  });

  test('is replaced for an agent that has not read it, and appended for one that has', async () => {
    const agents = ['helper', 'other'].map((name) => ({ name, systemPrompt: '' }));
    const w = await thread([], { ...quiet, agents });
    await w.create('draft-a', ambient);
    await w.framework.ask('other', 'Look.');
    expect(await w.edit('draft-b', ambient)).toBe('appended');

    expect((await w.look()).match(/draft-\w/g)).toEqual(['draft-b']);
    await w.framework.ask('other', 'Again.');
    expect(w.requests.at(-1).text.match(/draft-\w/g)).toEqual(['draft-a', 'draft-b']);
  });

  test('reaches those who had the unread message, whoever hears the channel by then', async () => {
    const agents = [
      { name: 'helper', systemPrompt: '', enableTools: ['channel_close'] },
      { name: 'other', systemPrompt: '', enableTools: ['channel_open'], channels: ['#random'] },
    ];
    const w = await thread([], { ...quiet, agents });
    await w.create('draft-a', ambient);
    await w.framework.executeToolCall('helper', 'channel_close', { channelId: '#general' });
    await w.framework.executeToolCall('other', 'channel_open', { channelId: '#general' });
    expect(await w.edit('draft-b', ambient)).toBe('replaced');

    expect((await w.look()).match(/draft-\w/g)).toEqual(['draft-b']);
    await w.framework.ask('other', 'Look.');
    expect(w.requests.at(-1).text).not.toContain('draft-');
  });

  test('in a channel that has turned private leaves the shared history', async () => {
    const w = await thread([], quiet);
    await w.create('draft-a', ambient);
    w.chat.register([{ id: 'general', label: 'general', private: true }]);
    await w.edit('draft-secret').then(w.idle);

    expect(w.requests[0].conversation).not.toBe('~main');
    expect(await w.look()).not.toContain('draft-');
  });

  test.each([
    [{ key: 'k'.repeat(257) }, {}, '256 bytes'],
    [{ retract: true, initial: true }, {}, 'retract'],
    [{ data: 1 }, {}, 'data goes only with deferred'],
    [{ deferred: true }, {}, 'only a push'],
    [{}, { eventId: undefined }, 'needs an eventId'],
  ])('that is malformed is refused and changes nothing: %j', async (coalesce, more, reason) => {
    const w = await thread([], quiet);
    await w.create('the original', ambient);
    expect(await w.send('the correction', coalesce, more)).toEqual({
      accepted: false,
      reason: expect.stringContaining(reason),
    });
    expect(await w.look()).toContain('the original');
  });

  test('whose commit fails leaves the message and its wake alone', async () => {
    const w = await thread([call('work'), 'Done.']);
    await w.say('general', 'Start.');
    await w.work.reached;
    await w.create('the original');
    w.beforeCommit = () => {
      w.beforeCommit = undefined;
      throw new Error('disk full');
    };
    expect(await w.send('', { retract: true })).toMatchObject({ accepted: false });
    w.work.release();
    await w.clock.advance(1000);

    expect(w.requests[1].text).toContain('the original');
    expect(w.drops()).toEqual(['answered']);
  });
});

describe('a deletion', () => {
  test('of what is unread leaves no trace, and its wake is gone', async () => {
    const w = await thread([call('work'), 'Done.']);
    await w.say('random', 'Start.');
    await w.work.reached;
    expect([await w.create('oops'), await w.edit('oops again'), await w.remove()]).toEqual([
      'first',
      'replaced',
      'retracted',
    ]);
    w.work.release();
    await w.idle();

    expect(w.requests[1].text).not.toMatch(/oops|deleted/);
    expect(w.drops()).toEqual(['gone']);
  });

  test('of what was read removes its unread edit and leaves a notice', async () => {
    const w = await thread([], quiet);
    await w.create('the original', ambient).then(w.look);
    await w.edit('the correction', ambient);
    expect(await w.remove(undefined, ambient)).toBe('noted');

    expect((await w.look()).match(/the original|the correction|was deleted/g)).toEqual([
      'the original',
      'was deleted',
    ]);
  });

  test('is told to an agent that read the message before the host removed it for a while', async () => {
    const agents = ['helper', 'other'].map((name) => ({ name, systemPrompt: '' }));
    const w = await thread([], { ...quiet, agents });
    await w.create('the original', ambient).then(w.look);
    await w.restart({ agents: agents.slice(1) });
    await w.edit('the correction', ambient);
    await w.framework.ask('other', 'Look.');
    await w.restart({ agents });
    await w.remove(undefined, ambient);
    expect(await w.look()).toContain('was deleted');
  });

  test('with no notice adds nothing', async () => {
    const w = await thread([], quiet);
    await w.create('the original').then(w.idle);
    expect(await w.remove('')).toBe('consumed');
    await w.idle();
    expect(w.requests).toHaveLength(1);
  });

  test('leaves a notice that no later write replaces, and a history that initial cannot lower', async () => {
    const w = await thread([], quiet);
    await w.create('the original', ambient).then(w.look);
    await w.remove('notice-1', ambient);
    expect(await w.create('reborn', ambient)).toBe('appended');
    expect(await w.remove('notice-2', ambient)).toBe('noted');

    expect((await w.look()).match(/notice-\d|reborn/g)).toEqual(['notice-1', 'notice-2']);
  });
});

test.each(POSTGRES ? ['postgres'] : ['memory', 'sqlite'])(
  'whenever edits race with turns, the agent sees versions in order and ends on the last (%s)',
  async (kind) => {
    const folder = mkdtempSync(join(tmpdir(), 'earshot-edits-'));
    onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
    const step = fc.tuple(fc.constantFrom('edit', 'edit', 'edit', 'delete', 'release'), fc.nat(40));
    const property = fc.property(fc.array(step, { maxLength: 20 }), async (steps) => {
      let hold = new Latch();
      const store = kind === 'sqlite' ? sqliteStore(join(folder, `${events++}`)) : undefined;
      const w = await thread([], { store, fallback: () => ({ hold, text: 'Seen.' }) });
      const sent = [w.create('v-0')];
      let last = 0;
      for (const [index, [action, ticks]] of steps.entries()) {
        for (let tick = 0; tick < ticks; tick++) await undefined;
        if (action === 'release') {
          hold.release();
          hold = new Latch();
        } else {
          last = index + 1;
          sent[last] = action === 'edit' ? w.edit(`v-${last}`) : w.remove(`v-${last}`);
        }
      }
      hold.release();
      const outcomes = await Promise.all(sent);
      await w.idle();
      await w.framework.stop();

      const seen = (w.requests.at(-1)?.text.match(/v-\d+/g) ?? []).map((version) => Number(version.slice(2)));
      expect(w.events('error')).toEqual([]);
      expect(seen).toEqual([...new Set(seen)].sort((a, b) => a - b));
      expect(seen.at(-1)).toBe(outcomes[last] === 'retracted' ? undefined : last);
    });
    await fc.assert(property, { seed: 11, numRuns: kind === 'memory' ? 150 : 25 });
  },
);
