import { MembraneError, memoryStore } from 'earshot';
import { checkRequest, MockMembrane } from 'earshot/testing';
import { describe, expect, test } from 'vitest';
import { call, world } from '../harness.js';

const words = (tokens) => 'and '.repeat(tokens);
const text = (text) => ({ type: 'text', text });
const image = (letter, length) => ({ type: 'image', mediaType: 'image/png', data: letter.repeat(length) });
const blocksOf = ({ messages }, type) =>
  messages.flatMap(({ content }) => content.filter((block) => block.type === type));
const imagesOf = (request) =>
  blocksOf(request, 'image')
    .map(({ data }) => data[0])
    .join('');
const rejection = (cause) => ({
  fail: new MembraneError('The request to big-thinking image was rejected.', { cause }),
});
const talk = async (w, ...contents) => {
  for (const content of contents) await w.say('general', content).then(w.idle);
};

describe('a store with broken rows', () => {
  const use = (id) => ({ type: 'tool-call', id, name: 'work', input: {} });
  const response = (...content) => ({ kind: 'response', content, locus: { kind: 'host' } });
  const results = (...ids) => ({
    kind: 'results',
    results: ids.map((id) => ({ type: 'tool-result', id, content: [text('worked')], isError: false })),
  });
  const notice = { kind: 'notice', text: '[notice] Hello.' };

  async function storeWith(rows) {
    const store = memoryStore();
    const scope = 'helper/~main';
    const end = rows.length;
    await store.open();
    await store.commit([
      ...rows.map((row, n) => ({
        op: 'append',
        scope,
        row: { ...row, position: n + 1, turn: 'old', at: 0 },
      })),
      {
        op: 'put',
        scope,
        kind: 'watermarks',
        key: '',
        value: { branch: 'main', end, consumed: end, answered: end },
      },
    ]);
    await store.close();
    return store;
  }

  describe.each([
    ['a call with no result', [response(use('a'))]],
    ['a result with no call', [results('a')]],
    ['results of other calls', [response(use('a'), use('b')), results('b', 'c')]],
    ['an id used twice', [response(use('a')), results('a'), response(use('a')), results('a')]],
    ['blank text and bare reasoning', [response(text(' ')), response({ type: 'reasoning', text: 'Hm.' })]],
    ['a call that is not portable', [response({ ...use('a.b'), name: 'a b', input: 3 }), results('a.b')]],
  ])('%s', (_, broken) => {
    test.each([
      ['the start', [...broken, notice]],
      ['the middle', [notice, ...broken, notice, response(text('Fine.'))]],
      ['the end', [notice, ...broken]],
    ])('at %s blocks neither a turn nor a summary', async (_, rows) => {
      const w = await world(['Ok.'], { store: await storeWith(rows) });
      await talk(w, 'Hello?');
      expect([w.posts(), await w.framework.compact('helper')]).toEqual([['general: Ok.'], true]);
      w.membrane.assertDone();

      const problems = [];
      const summarize = async ({ messages }) => {
        const last = { role: 'user', content: [text('Summarise.')] };
        problems.push(checkRequest({ system: '', tools: [], messages: [...messages, last] }));
        return 'Past.';
      };
      const own = await world([], { store: await storeWith(rows), agent: { compaction: { summarize } } });
      await own.framework.compact('helper');
      expect(problems).toEqual([[]]);
    });
  });
});

describe('reasoning', () => {
  test('that is stale goes in one retry, and stays out after a restart', async () => {
    const stale = rejection('messages.1.content.0: Invalid `signature` in `thinking` block');
    const w = await world([
      { reasoning: 'Old', text: 'One.' },
      stale,
      { reasoning: 'New', text: 'Two.' },
      'Three.',
    ]);
    await talk(w, 'One?', 'Two?');
    await w.restart();
    await talk(w, 'Three?');

    expect(w.outcomes()).toEqual(['spoke', 'spoke', 'spoke']);
    expect(blocksOf(w.requests[3], 'reasoning')).toMatchObject([{ text: 'New' }]);
    expect([w.requests[3].continues, w.events('context:changed')]).toMatchObject([
      true,
      [{ reason: 'repair' }],
    ]);
  });

  test('of one model is not sent to another, on a parked branch either', async () => {
    const model = (id, script) => Object.assign(new MockMembrane(script), { model: { provider: 'p', id } });
    const w = await world([], { membrane: model('one', [call('work', {}, { reasoning: 'Hm.' }), 'Done.']) });
    w.work.release();
    await talk(w, 'Work.');
    await w.framework.branches.fork('helper');
    const membrane = model('two', ['Ok.', 'Ok.']);
    await w.restart({ membrane });
    await talk(w, 'Again?');
    await w.framework.branches.switch('helper', 'main');
    await talk(w, 'And here?');

    expect(membrane.requests.map(({ text }) => text.match(/Hm\.|worked/g))).toEqual([['worked'], ['worked']]);
  });
});

describe('an image that the provider refuses', () => {
  test('the large one goes when twenty more make it too large', async () => {
    const tooLarge = rejection(
      'At least one of the image dimensions exceed max allowed size for many-image requests: 2000 pixels',
    );
    const fallback = (request) => (/L.{20}/.test(imagesOf(request)) ? tooLarge : 'Ok.');
    const w = await world([], { fallback });
    await talk(w, [image('L', 4000)], Array(20).fill(image('s', 40)));
    await w.restart();
    await talk(w, 'And now?');

    expect([w.requests.length, w.posts().length, imagesOf(w.requests[3])]).toEqual([4, 3, 's'.repeat(20)]);
    expect(w.requests[3].text).toContain('would not take');
  });

  test('a new broken one goes alone', async () => {
    const fallback = (request) =>
      imagesOf(request).includes('x') ? rejection('Could not process image') : 'Ok.';
    const w = await world([], { fallback });
    await talk(w, [image('L', 4000)], [image('x', 40)], [image('s', 40)]);

    expect([w.posts().length, imagesOf(w.requests.at(-1))]).toEqual([3, 'Ls']);
  });

  test('all come back if leaving them out does not help', async () => {
    const w = await world(['Ok.', ...Array(3).fill(rejection("Invalid schema for function 'image'")), 'Ok.']);
    await talk(w, [image('L', 4000), image('s', 40)], 'Hello?');
    await w.clock.advance(1000);

    expect([w.outcomes(), imagesOf(w.requests.at(-1))]).toEqual([['spoke', 'failed', 'spoke'], 'Ls']);
  });
});

describe('a request that is too long', () => {
  const tooLong = rejection('prompt is too long: 213462 tokens > 200000 maximum');

  test('shrinks the window for good and is made again, with its question and the pins', async () => {
    const w = await world([], { fallback: ({ text }) => (text.length > 20_000 ? tooLong : 'Ok.') });
    await w.framework.pin('helper', 'tone', 'Be brief.');
    for (let n = 0; n < 30; n++) {
      await talk(w, `question-${n}. ${words(400)}`);
      expect(w.requests.at(-1).text).toMatch(new RegExp(`Be brief.*question-${n}\\.`, 's'));
      if (n === 15) await w.restart();
    }

    expect([w.outcomes(), w.requests.length]).toEqual([Array(30).fill('spoke'), 31]);
  });

  test('at any size fails its turn, and leaves the window as it was', async () => {
    let broken = false;
    const w = await world([], { fallback: () => (broken ? tooLong : 'Ok.') });
    await talk(w, `First. ${words(500)}`, words(500));
    broken = true;
    await talk(w, 'Hello?');
    expect(w.requests.length).toBeLessThanOrEqual(2 + 7);
    broken = false;
    await w.clock.advance(1000);

    expect(w.outcomes()).toEqual(['spoke', 'spoke', 'failed', 'spoke']);
    expect(w.requests.at(-1).text).toContain(`First. ${words(500)}`);
  });
});

test.each([
  ['history', 'input length and `max_tokens` exceed context limit: 198000 + 8192 > 200000'],
  ['history', 'Your input exceeds the context window of this model.'],
  [
    'history',
    "This model's maximum context length is 8192 tokens. However, your messages resulted in 8545 tokens.",
  ],
  ['history', 'Input tokens exceed the configured limit of 272000 tokens.'],
  ['history', 'The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).'],
  ['history', "This model's maximum prompt length is 131072 but the request contains 537812 tokens."],
  ['history', 'the request exceeds the available context size'],
  ['history', 'Input is too long for requested model.'],
  [
    'reasoning',
    '`thinking` or `redacted_thinking` blocks in the latest assistant message cannot be modified.',
  ],
  ['reasoning', 'Corrupted thought signature.'],
  ['reasoning', 'Unable to submit request because Thought signature is not valid.'],
  ['reasoning', 'The encrypted content for item rs_1 could not be verified.'],
  ['reasoning', "Item 'rs_1' of type 'reasoning' was provided without its required following item."],
  [
    'image',
    'messages.0.content.2.image.source.base64: image exceeds 5 MB maximum: 15908784 bytes > 5242880 bytes',
  ],
  ['image', 'You uploaded an unsupported image.'],
  ['image', 'Unable to process input image.'],
  ['nothing', '`max_tokens` must be greater than `thinking.budget_tokens`.'],
  ['nothing', 'The request signature we calculated does not match the signature you provided.'],
  ['nothing', 'Too many tokens, please wait before trying again.'],
  ['nothing', "Invalid schema for function 'image_search'."],
  ['nothing', 'temperature is not supported by gemini-2.5-flash-image.'],
  ['nothing', "Unknown parameter: 'context_window'."],
])('%s is given up after: %s', async (lost, cause) => {
  const w = await world([{ reasoning: 'Hm.', text: 'Ok.' }, rejection(cause)], { fallback: 'Ok.' });
  await talk(w, [text(words(3000)), image('L', 40)], 'Hello?');

  const last = w.requests.at(-1);
  const kept = {
    history: last.text.includes(words(3000)),
    reasoning: last.text.includes('Hm.'),
    image: imagesOf(last),
  };
  expect(Object.keys(kept).find((key) => !kept[key]) ?? 'nothing').toBe(lost);
  expect(w.outcomes()[1]).toBe(lost === 'nothing' ? 'failed' : 'spoke');
});
