import { destinationKey } from 'earshot';
import { Latch, MockChannelServer, MockMembrane } from 'earshot/testing';
import { describe, expect, test } from 'vitest';
import { call, publish, skip, tries, world } from '../harness.js';

test('a message that comes during a tool call is answered by the final reply, in two requests', async () => {
  const w = await world([call('work'), 'Both are green.']);
  await w.say('general', 'Is main green?');
  await w.work.reached;
  await w.say('general', 'And the release branch?', { author: 'bob' });
  w.work.release();
  await w.idle();

  expect(w.requests).toHaveLength(2);
  expect(w.requests[1].addedText).toContain('And the release branch?');
  expect(w.posts()).toEqual(['general: Both are green.']);
  expect(w.drops()).toEqual(['answered']);
});

test('a message from another channel that was heard but not answered gets a turn in its own channel', async () => {
  const w = await world([call('work'), 'Main is green.', 'Lunch is at noon.']);
  await w.say('general', 'Is main green?');
  await w.work.reached;
  await w.say('random', 'When is lunch?', { author: 'bob' });
  w.work.release();
  await w.idle();

  expect(w.requests[1].addedText).toContain('>>>#random');
  expect(w.requests[2].addedText).toContain('Your plain text goes to #random');
  expect(w.posts()).toEqual(['general: Main is green.', 'random: Lunch is at noon.']);
  expect(w.drops()).toEqual([]);
});

/** Plays `script` after a call of `work`, during which `meanwhile` happens. */
async function duringWork(script, meanwhile, options) {
  const w = await world([call('work'), ...script], options);
  await w.say('general', 'Is main green?');
  await w.work.reached;
  await meanwhile(w);
  w.work.release();
  await w.settle();
  return w;
}

const channelsOfTurns = (w) => w.events('turn:started').map(({ locus }) => locus?.channelId);

describe('a write that comes during a turn', () => {
  test('four messages are each read once, in order of arrival', async () => {
    const w = await duringWork(['All noted.'], async (w) => {
      for (const n of [1, 2, 3, 4]) await w.say('general', `note-${n}`);
    });

    expect(w.requests[1].text.match(/note-\d/g)).toEqual(['note-1', 'note-2', 'note-3', 'note-4']);
    expect(w.drops()).toEqual(['answered', 'answered', 'answered', 'answered']);
  });

  test('during the last request it waits for that request, and then gets its own turn', async () => {
    const hold = new Latch();
    const w = await world([{ text: 'Seen A.', hold }, 'Seen B.']);
    await w.chat.push('event A', { channelId: 'general' });
    await hold.reached;
    await w.chat.push('event B', { channelId: 'general' });
    await w.settle();
    expect(w.requests).toHaveLength(1);
    hold.release();
    await w.idle();

    expect(w.requests[1].text).toMatch(/event A.*Seen A\..*event B/s);
    expect(w.posts()).toEqual(['general: Seen A.', 'general: Seen B.']);
    expect(w.drops()).toEqual([]);
  });

  test("somebody else's chatter does not cost the asker their answer", async () => {
    const hold = new Latch();
    const w = await world([{ text: 'It is green.', hold }]);
    await w.say('general', 'Is main green?');
    await hold.reached;
    await w.say('general', 'Nice weather.', { author: 'bob', ambient: true });
    hold.release();
    await w.idle();

    expect(w.posts()).toEqual(['general: It is green.']);
  });

  test('at a boundary that ends the turn it keeps its wake', async () => {
    const w = await world([{ calls: [{ name: 'work' }, { name: 'skip_reply' }] }, 'Here now.']);
    await w.say('general', 'Is main green?');
    await w.work.reached;
    await w.chat.push('deploy finished');
    w.work.release();
    await w.idle();

    expect(w.requests[1].addedText).toContain('deploy finished');
    expect(w.drops()).toEqual([]);
  });

  test('no instant around the end of a turn loses a message', async () => {
    for (let ticks = 0; ticks < 120; ticks += 120 / tries(60)) {
      const hold = new Latch();
      const w = await world([{ text: 'First.', hold }, 'Second.']);
      await w.say('general', 'one');
      await hold.reached;
      const before = ticks < 30;
      if (before) void w.say('general', 'two');
      else hold.release();
      for (let tick = 0; tick < (before ? ticks : ticks - 30); tick++) await undefined;
      if (before) hold.release();
      else void w.say('general', 'two');
      await w.idle();
      expect([ticks, w.posts(), w.drops()]).toEqual([ticks, ['general: First.', 'general: Second.'], []]);
    }
  });
});

describe('a write with no channel', () => {
  test.each([
    ['a reply', 'Green.'],
    ['silence', skip()],
    ['an empty response', {}],
    ["the provider's refusal", { finish: 'refusal' }],
  ])('is done once a request that carried it came back with %s', async (_, round) => {
    const w = await duringWork([round], (w) => w.chat.push('deploy finished'));

    expect(w.requests[1].addedText).toContain('deploy finished');
    expect(w.outcomes()).toHaveLength(1);
    expect(w.drops()).toEqual(['heard']);
  });

  test.each([
    ['throws', { fail: new Error('down') }],
    ['has no finish', { finish: 'none' }],
  ])('is not heard by a request that %s', async (_, round) => {
    const limits = { requestRetries: 0 };
    const w = await duringWork([round, skip()], (w) => w.chat.push('deploy finished'), { limits });
    await w.clock.advance(1000);

    expect(w.outcomes()).toEqual(['failed', 'silent']);
    expect(w.drops()).toEqual([]);
  });

  test('stays heard when a later request of the turn fails', async () => {
    const script = [call('work'), { fail: new Error('down') }, 'Green.'];
    const w = await duringWork(script, (w) => w.chat.push('deploy finished'));
    await w.clock.advance(1000);

    expect(w.outcomes()).toEqual(['failed', 'spoke']);
    expect(w.drops()).toEqual(['heard']);
  });

  test('is not heard by a request that was aborted', async () => {
    const [hold, caller] = [new Latch(), new AbortController()];
    const w = await world([call('work'), { hold }, skip()]);
    const asking = w.ask('Busy?', { signal: caller.signal }).catch(() => 'gave up');
    await w.work.reached;
    await w.chat.push('deploy finished');
    w.work.release();
    await hold.reached;
    caller.abort();
    await Promise.all([asking, w.idle()]);

    expect(w.outcomes()).toEqual(['aborted', 'silent']);
    expect(w.drops()).toEqual([]);
  });

  test('bound for home, it is read only by a turn there', async () => {
    const agent = { home: '#random' };
    const w = await duringWork(['Green.', 'Deployed.'], (w) => w.chat.push('deploy finished'), { agent });

    expect(w.requests[1].text).not.toContain('deploy finished');
    expect(w.posts()).toEqual(['general: Green.', 'random: Deployed.']);
    expect(w.drops()).toEqual([]);
  });

  test('bound for home and heard there, it needs no post', async () => {
    const agent = { home: '#general' };
    const w = await duringWork([skip()], (w) => w.chat.push('deploy finished'), { agent });

    expect(w.outcomes()).toEqual(['silent']);
    expect(w.drops()).toEqual(['heard']);
  });
});

describe('hearing a channel is not answering it', () => {
  test('a message met with silence gets one turn of its own, which says why it started', async () => {
    const w = await duringWork([skip(), skip()], (w) => w.say('general', 'Hello?', { author: 'bob' }));

    expect(w.requests[2].addedText).toMatch(/started because of the message from "bob".*goes to #general/);
    expect(w.outcomes()).toEqual(['silent', 'silent']);
    expect(w.drops()).toEqual([]);
  });

  test.each([
    ['routed prose', ['Green.\n>>>#random Noon.']],
    ['channel_publish', [publish({ channelId: '#random', content: 'Noon.' }), 'Green.']],
  ])('%s into its channel answers it', async (_, script) => {
    const w = await duringWork(script, (w) => w.say('random', 'Lunch?'));

    expect(w.chat.texts('random')).toEqual(['Noon.']);
    expect(w.drops()).toEqual(['answered']);
  });

  test('a push from a channel needs an answer there too', async () => {
    const w = await duringWork(['Green.', 'On it.'], (w) => w.chat.push('alarm', { channelId: 'random' }));

    expect(w.posts()).toEqual(['general: Green.', 'random: On it.']);
    expect(w.drops()).toEqual([]);
  });

  test('words written before reading it are no answer, however late they land', async () => {
    const w = await world([call('work', {}, { text: 'Looking.' }), skip(), 'Yes, bob.']);
    const slow = w.chat.delayNext();
    await w.say('general', 'Is main green?');
    await w.work.reached;
    await w.say('general', 'Are you there?', { author: 'bob' });
    w.work.release();
    await w.settle();
    slow.release();
    await w.idle();

    expect(w.posts()).toEqual(['general: Looking.', 'general: Yes, bob.']);
    expect(w.drops()).toEqual([]);
  });

  test('a post in the channel does not answer its thread', async () => {
    const w = await duringWork(['Green.', 'Yes.'], (w) => w.say('general', 'Here?', { threadId: 't1' }));

    expect(w.posts()).toEqual(['general: Green.', 'general/t1: Yes.']);
    expect(w.drops()).toEqual([]);
  });

  test("a post on one server does not answer another server's channel of the same id", async () => {
    const [one, two] = [new MockChannelServer('one'), new MockChannelServer('two')];
    const w = await world([call('work'), 'For one.', 'For two.'], { servers: [one, two] });
    await one.say('general', 'First');
    await w.work.reached;
    await two.say('general', 'Second');
    w.work.release();
    await w.idle();

    expect([one.texts(), two.texts()]).toEqual([['For one.'], ['For two.']]);
    expect(w.drops()).toEqual([]);
  });

  test('its wake is not judged while the answer is in flight', async () => {
    const hold = new Latch();
    const w = await duringWork(['Both green.'], (w) => {
      w.chat.delayNext({ hold });
      return w.say('general', 'And release?');
    });
    expect([w.outcomes(), w.drops()]).toEqual([['spoke'], []]);
    hold.release();
    await w.idle();

    expect([w.outcomes(), w.drops()]).toEqual([['spoke'], ['answered']]);
  });

  test('an answer that the server refused answers nothing', async () => {
    const w = await duringWork(['>>>#random Noon.', skip(), skip()], (w) => {
      w.chat.refuseNext();
      return w.say('random', 'Lunch?');
    });

    expect(channelsOfTurns(w)).toEqual(['general', 'random', 'general']);
    expect(w.drops()).toEqual([]);
  });

  test('each agent is judged by its own reading', async () => {
    const other = new MockMembrane([], { fallback: skip() });
    const agents = [
      { name: 'helper', systemPrompt: 'You help.' },
      { name: 'other', systemPrompt: 'You watch.', membrane: other },
    ];
    const w = await duringWork(['Both green.'], (w) => w.settle().then(() => w.say('general', 'Release?')), {
      agents,
    });

    expect(w.events('wake:dropped')).toMatchObject([{ agent: 'helper', reason: 'answered' }]);
    expect(other.requests[1].addedText).toContain('Release?');
  });
});

describe('where the gate wakes on ambient writes', () => {
  const gate = { policies: [], default: 'always' };

  test('one is done once heard', async () => {
    const w = await duringWork(['Green.'], (w) => w.say('random', 'Chatter', { ambient: true }), { gate });

    expect(w.drops()).toEqual(['heard']);
  });

  test.each([
    [[]],
    [['chat:from-bot']],
    ...['addressed', 'mention', 'reply', 'dm'].map((tag) => [['chat:ambient', `chat:${tag}`]]),
  ])('one tagged %j is judged as addressed', async (tags) => {
    const options = { gate, agent: { scope: 'shared' } };
    const w = await duringWork(['Green.', 'Noon.'], (w) => w.say('random', 'Lunch?', { tags }), options);

    expect(w.posts()).toEqual(['general: Green.', 'random: Noon.']);
    expect(w.drops()).toEqual([]);
  });
});

describe('one turn serves one locus', () => {
  test('each turn takes all the wakes of its channel, and channels go in order of arrival', async () => {
    const w = await world([skip(), skip(), skip()], { channels: ['a', 'b', 'c'] });
    await Promise.all(['b', 'a', 'b', 'c', 'a'].map((channel) => w.say(channel, 'Hello?')));
    await w.idle();

    expect(channelsOfTurns(w)).toEqual(['b', 'a', 'c']);
    expect(w.drops()).toEqual([]);
  });

  test('a wake with no locus goes along with the oldest that has one', async () => {
    const w = await world(['Both seen.']);
    await Promise.all([w.chat.push('deploy finished'), w.say('random', 'Lunch?')]);
    await w.idle();

    expect(w.posts()).toEqual(['random: Both seen.']);
    expect(w.drops()).toEqual([]);
  });

  test('the turn of an ask takes no other wake, though it may hear the write', async () => {
    const hold = new Latch();
    const w = await world([{ hold }, 'Fine.']);
    await w.say('general', 'Hello?');
    await hold.reached;
    await w.chat.push('deploy finished');
    const asking = w.ask('Status?');
    await w.settle();
    hold.release();
    await Promise.all([asking, w.idle()]);

    expect(w.requests[1].addedText).toContain('deploy finished');
    expect(w.drops()).toEqual(['heard']);
  });

  test('API input waits for its own turn', async () => {
    const w = await duringWork(['Green.', 'Secret answer.'], (w) => void w.ask('Secret question'));

    expect(w.requests[1].text).not.toContain('Secret question');
    expect(w.requests[2].addedText).toContain('Secret question');
    expect([w.posts(), w.drops()]).toEqual([['general: Green.'], []]);
  });

  test('in a shared history a private message is read only by a turn that speaks to its sender', async () => {
    const channels = ['general', { id: 'dm', label: 'dm', private: true }];
    const options = { channels, agent: { scope: 'shared' } };
    const w = await duringWork(['Green.', 'Sure.'], (w) => w.say('dm', 'Between us'), options);

    expect(w.requests[1].text).not.toContain('Between us');
    expect([w.posts(), w.drops()]).toEqual([['general: Green.', 'dm: Sure.'], []]);
  });

  test('a bounce starts its turn even though the notice was already read', async () => {
    const w = await world([call('work', {}, { text: '>>>#nowhere Hello.' }), 'Green.', skip()]);
    w.work.release();
    await w.say('general', 'Is main green?');
    await w.idle();

    expect(w.requests[1].addedText).toContain('[bounce]');
    expect([channelsOfTurns(w), w.drops()]).toEqual([['general', 'general'], []]);
  });
});

describe('the line that says why a turn started', () => {
  test('is left out when the newest message is from the locus', async () => {
    const w = await world(['One.', 'Two.']);
    for (const channel of ['general', 'random']) await w.say(channel, 'Hello?').then(w.idle);

    expect(w.requests[1].text).not.toContain('This turn started');
  });

  test('is there when the newest message is from elsewhere', async () => {
    const w = await world(['Green.']);
    await Promise.all([w.say('general', 'Green?'), w.say('random', 'Chatter', { ambient: true })]);
    await w.idle();

    expect(w.requests[0].text).toMatch(/Chatter.*Your plain text goes to #general/s);
  });

  test("is there when all that is new is the agent's own words", async () => {
    const hold = new Latch();
    const w = await duringWork([{ hold }, 'Yes.'], (w) => w.say('general', 'Hello?', { author: 'bob' }));
    await w.say('general', 'An old post of mine', { tags: ['chat:from-self'] });
    hold.release();
    await w.idle();

    expect(w.requests[2].addedText).toMatch(
      /An old post of mine.*started because of the message from "bob"/s,
    );
  });
});

test('getAgent shows what was handed to a request, what came back, and what was published after', async () => {
  const hold = new Latch();
  const general = destinationKey({ serverId: 'chat', channelId: 'general' });
  const w = await world([{ text: 'Green.', hold }]);
  const agent = await w.framework.getAgent('helper');
  await w.say('general', 'Is main green?');
  await hold.reached;
  const read = agent.getConsumedWatermark();
  expect(agent.getAnsweredWatermark()).toBeLessThan(read);
  expect(agent.publishedAfterReading(general, read)).toBe(false);
  hold.release();
  await w.idle();

  expect(agent.getAnsweredWatermark()).toBe(read);
  expect([read, read + 1].map((at) => agent.publishedAfterReading(general, at))).toEqual([true, false]);
  expect((await w.framework.getAgent('helper', 'other')).publishedAfterReading(general, read)).toBe(false);
  await expect(w.framework.getAgent('nobody')).rejects.toThrow('Use one of: helper');
});
