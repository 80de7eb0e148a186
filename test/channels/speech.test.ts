import { MockChannelServer } from 'earshot/testing';
import { describe, expect, test } from 'vitest';
import { call, publish, skip, world } from '../harness.js';

/** A world in which the agent has answered a message in #general with `script`. */
async function saying(script, agent = {}, options = {}) {
  const w = await world([script].flat(), { agent, fallback: skip(), ...options });
  await w.say('general', 'Go.').then(w.idle);
  return w;
}

const held = (w) => w.events('draft:held').map(({ reason, text }) => `${reason}: ${text}`);
const draftsOf = async (w) =>
  (await w.framework.executeToolCall('helper', 'drafts', { action: 'list' })).data;
const EXPLICIT = { proseRouting: 'explicit' };

describe('markers', () => {
  test.each([
    '>>>#random Hi.',
    '>>#random Hi.',
    ' \t>>> \t#random \t Hi.',
    '>>>random Hi.',
    '>>>chat:random Hi.',
    '>> chat:random Hi.',
    '>>>#random: Hi.',
    '>>>#random, Hi.',
    '>>>#random\n \n\nHi. \n',
    '>>>#general\n>>>#random Hi.',
  ])('%j goes to #random alone', async (prose) => {
    const w = await saying(prose);

    expect([w.posts(), held(w)]).toEqual([['random: Hi.'], []]);
  });

  test.each([
    '>>> random Hi.',
    '>>random Hi.',
    '>>>print(1)',
    '>>>(random Hi.',
    '>>> x#random',
    '>>> # a comment',
    '>>> ## a heading',
    '>>> note: a thing',
    '>>>>#random Hi.',
    'See >>>#random Hi.',
    '  indented >> text',
  ])('%j is text', async (prose) => {
    const w = await saying(prose);

    expect([w.posts(), held(w)]).toEqual([[`general: ${prose}`], []]);
  });

  test.each(['>>>##nowhere Hi.', '>>> ##nowhere Hi.', '>>> chat:nowhere Hi.', '>>>n Hi.', '>>>#random! Hi.'])(
    '%j is meant for somewhere else, and is held',
    async (prose) => {
      const w = await saying(prose);

      expect([w.posts(), held(w)]).toEqual([[], ['no-destination: Hi.']]);
    },
  );

  test.each([
    ['>>>#random/t1: Hi.', 'random/t1: Hi.'],
    ['>>>#random/a:b Hi.', 'random/a:b: Hi.'],
    ['>>>#odd: Hi.', 'odd1: Hi.'],
    ['>>> a:b Hi.', 'a:b: Hi.'],
  ])('%j posts %j', async (prose, post) => {
    const channels = ['general', 'random', 'odd', 'a:b', { id: 'odd1', label: 'odd:' }];

    expect((await saying(prose, {}, { channels })).posts()).toEqual([post]);
  });

  test('with explicit routing two arrows are enough before an id', async () => {
    expect((await saying('>>random Hi.', EXPLICIT)).posts()).toEqual(['random: Hi.']);
  });
});

describe('a bounce', () => {
  const lines = (w) => w.requests[1].addedText.match(/\[bounce\].*/g);

  test.each([
    [{}, '>>>#nowhere Hi.', /"#nowhere" is no channel .*channel_list/, ' >>>#room {{unsent}} '],
    [EXPLICIT, 'Hi.', /only text after .*>>#room/, ' >>#room {{unsent}} '],
  ])('with %j says what was held, why, and how to send it', async (agent, prose, why, how) => {
    const w = await saying(prose, agent);

    expect(lines(w)).toEqual([expect.stringMatching(why), expect.stringContaining(how)]);
    expect(lines(w)[0]).toContain('"Hi." is held as draft d1');
    expect(w.requests[1].addedText).toContain('d1 (no valid destination)');
    expect(w.events('turn:started')[1].reason).toContain('bounced');
    expect(held(w)).toEqual(['no-destination: Hi.']);
  });

  test('offers no marker where markers are text', async () => {
    const w = await world(['Hi.', skip()], { agent: { proseRouting: 'locus' } });
    w.chat.refuseNext();
    await w.say('general', 'Go.').then(w.idle);

    expect(lines(w)).toHaveLength(1);
    expect(w.requests[1].addedText).toMatch(/refused it \("refused by the test"\)\.(\n\[delivered\].*)?$/m);
  });

  test.each([
    [5, []],
    [7, ['[bounce] 2 more pieces were not sent either.']],
  ])('of %i pieces describes five', async (count, rest) => {
    const w = await saying(Array(count).fill('>>>#nowhere Hi.').join('\n'));

    expect(lines(w).slice(5)).toEqual([...rest, expect.stringContaining(`To send d${count} `)]);
  });

  test.each([
    ['{{unsent}}', /was not sent: \{\{unsent\}\} needs a prefix/, []],
    ['>>>#random {{unsent}}', /stands for nothing\.$/, []],
    ['>>>#random See {{unsent}}', /stands for nothing.*held as draft d1/, ['no-destination: See {{unsent}}']],
  ])('of %j, with nothing to stand for, says so', async (prose, says, drafts) => {
    const w = await saying(prose);

    expect([w.posts(), lines(w), held(w)]).toEqual([[], [expect.stringMatching(says)], drafts]);
  });

  test('past the limit is told to the host, and read at the next turn', async () => {
    const w = await saying('>>>#nowhere Hi.', { limits: { bounces: 0 } });
    expect(w.events('limit:reached')).toMatchObject([{ limit: 'bounces' }]);
    await w.say('general', 'Well?').then(w.idle);

    expect(lines(w)).toHaveLength(2);
  });
});

describe('{{unsent}}', () => {
  test.each(['Use `{{unsent}} here.', 'Use {{unsent}}` here.', 'Something else.'])(
    'is not spent by %j',
    async (text) => {
      const w = await saying(['>>>#nowhere $& Hi.', `>>>#random ${text}\n>>>#random So: {{unsent}}`]);

      expect(w.chat.texts()).toEqual([text, 'So: $& Hi.']);
    },
  );

  test('outlasts the discarding of an older draft', async () => {
    const discard = call('drafts', { action: 'discard', id: 'd1' });
    const w = await saying(['>>>#nowhere One.\n>>>#nowhere Two.', discard, '>>>#random {{unsent}}']);

    expect(w.posts()).toEqual(['random: Two.']);
  });

  test('is text with locus routing', async () => {
    expect((await saying('{{unsent}}', { proseRouting: 'locus' })).posts()).toEqual(['general: {{unsent}}']);
  });

  test('is no text for the host with explicit routing', async () => {
    const w = await world(['{{unsent}}', 'Fine.'], { agent: EXPLICIT });
    await w.framework.push('helper', { eventId: 'e1', content: 'Report.' }).then(w.idle);

    expect(w.events('speech')).toEqual([{ agent: 'helper', conversation: '~main', text: 'Fine.' }]);
  });
});

test.each([
  [' Yes. \n', ' Yes. \n'],
  [' Yes. \n>>>#random Aside.', ' Yes.'],
])("an ask's answer of %j is %j", async (prose, text) => {
  const w = await world([prose]);

  expect([await w.ask('Well?'), w.outcomes()]).toEqual([{ text }, ['spoke']]);
});

test.each([
  ['hybrid', 'general'],
  ['locus', 'general'],
  ['explicit', undefined],
  ['disabled', undefined],
])('with %s routing, plain text that was cut off is held for %s', async (proseRouting, channelId) => {
  const w = await saying({ text: 'Half a', finish: 'length' }, { proseRouting });
  await w.say('general', 'Well?').then(w.idle);

  expect((await draftsOf(w)).map(({ to, reason }) => [to?.channelId, reason])).toEqual([[channelId, 'cut']]);
  expect(w.requests.at(-1).text).toContain('d1 (cut off)');
});

test('a cut response that begins with a marker leaves no empty draft', async () => {
  expect(held(await saying({ text: '>>>#random Half a', finish: 'length' }))).toEqual(['cut: Half a']);
});

test.each([
  ['no-listener', ['Hi.'], {}, /nothing on the host listens/, 'nobody to receive it'],
  ['silenced', [publish({ content: '42' }), 'Hi.'], { home: '#general' }, /with a tool/, 'silenced by'],
  [
    'cut',
    [call('channel_list', {}, { text: 'Hi.' }), { fail: new Error('down') }],
    { proseDelivery: 'turn-end' },
    /did not finish/,
    'cut off',
  ],
])('text held as %s says why', async (reason, script, agent, detail, inShort) => {
  const w = await world(script, { agent, deaf: ['speech'], fallback: skip() });
  await w.framework.push('helper', { eventId: 'e1', content: 'Report.' }).then(w.idle);
  await w.say('general', 'Well?');
  await w.clock.advance(1000);

  expect(w.events('draft:held')).toMatchObject([
    { reason, text: 'Hi.', detail: expect.stringMatching(detail) },
  ]);
  expect(w.requests.at(-1).text).toContain(`d1 (${inShort}`);
});

test.each([
  ['Here.', 0],
  ['>>>#random There.', 1],
  ['Here.\n>>>#random There.', 0],
  ['>>>#random There.\n>>>#general Here.', 0],
])('a turn that says %j has spoken, and leaves %i unanswered', async (prose, unanswered) => {
  expect((await saying(prose)).events('turn:ended')).toMatchObject([{ outcome: 'spoke', unanswered }]);
});

test("with turn-end delivery the host's prose and a room's are kept apart", async () => {
  const script = [call('channel_list', {}, { text: 'One.\n>>>#random Two.' }), 'Six.\n>>>#random Ten.'];
  const w = await world(script, { agent: { proseDelivery: 'turn-end' } });
  await w.framework.push('helper', { eventId: 'e1', content: 'Report.' }).then(w.idle);

  expect([w.events('speech')[0].text, w.posts()]).toEqual(['One.\n\nSix.', ['random: Two.\n\nTen.']]);
});

test.each([
  ['>>>42 Hi.', '42: Hi.'],
  ['>>>c42 Hi.', 'c42: Hi.'],
  ['>> irc:general Hi.', undefined],
])('with a second server, %j is a marker', async (prose, post) => {
  const w = await world([prose], { channels: ['general', '42', 'c42'], fallback: skip() });
  await w.restart({ servers: [w.chat, new MockChannelServer('irc', { channels: [] })] });
  await w.say('general', 'Go.').then(w.idle);

  expect(w.posts()).toEqual(post ? [post] : []);
});

test('an ask that is answered only in a room gets no text', async () => {
  const w = await world(['>>>#random Hi.']);

  expect([await w.ask('Tell them.'), w.outcomes()]).toEqual([{ text: '' }, ['spoke']]);
});

test('an aside after the answer in a later round leaves nothing unanswered', async () => {
  const w = await saying([call('channel_list', {}, { text: 'Here.' }), '>>>#random There.']);

  expect(w.events('turn:ended')).toMatchObject([{ unanswered: 0 }]);
});
