import { xmlToolMembrane } from 'earshot';
import { checkRequest, MockMembrane } from 'earshot/testing';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { asXmlModel } from '../xml-model.js';

const SEEDED = { seed: 7, numRuns: 500 };

const properties = {
  text: { type: 'string' },
  count: { type: 'number' },
  data: { type: 'array' },
  maybe: { anyOf: [{ type: 'string' }, { type: 'null' }] },
  code: { $ref: '#/$defs/code' },
  loop: { $ref: '#/properties/loop' },
};
const inputSchema = { type: 'object', properties, $defs: { code: { enum: ['1', '2'] } } };
const tools = [{ name: 'note', description: 'Takes a note.', inputSchema }];

const text = (text) => ({ type: 'text', text });
const user = (...content) => ({ role: 'user', content });
const parameter = (name, value) => `<parameter name="${name}">${value}</parameter>`;
const invoke = (inside = '') => `<invoke name="note">${inside}</invoke>`;
const block = (inside = invoke()) => `<function_calls>\n${inside}\n</function_calls>`;
const NOTE = { name: 'note', input: {} };
const UNREADABLE = [expect.objectContaining({ name: 'unreadable call' })];

const request = (more) => ({
  agent: 'helper',
  conversation: 'main',
  purpose: 'turn',
  system: 'You help.',
  messages: [user(text('Hello'))],
  tools,
  signal: new AbortController().signal,
  ...more,
});

async function run(membrane, more) {
  const events = [];
  for await (const event of membrane.stream(request(more))) events.push(event);
  const deltas = events.filter(({ type }) => type === 'text').map(({ text }) => text);
  const blocks = events.filter(({ type }) => type === 'tool-call');
  const calls = blocks.map(({ name, input }) => ({ name, input }));
  return { events, deltas, blocks, calls, prose: deltas.join(''), reason: events.at(-1).reason };
}

const read = (text, finish = 'stop', more = {}) =>
  run(xmlToolMembrane(new MockMembrane([{ text, finish }])), more);

/** The request that the inner model gets. */
async function sent(more) {
  const inner = new MockMembrane(['ok']);
  await run(xmlToolMembrane(inner), more);
  return inner.requests[0];
}

const history = (input, content = [text('noted')], isError = false) => [
  user(text('Hello')),
  { role: 'assistant', content: [text('On it.'), { type: 'tool-call', id: 'call_1', name: 'note', input }] },
  { role: 'tool', content: [{ type: 'tool-result', id: 'call_1', content, isError }] },
];

const PIECES = [
  ...[
    '<function_calls>',
    '</function_calls>',
    '<invoke name="note">',
    '</invoke>',
    '<parameter name="text">',
  ],
  ...['</parameter>', '<function_results>', '</function_result>', '<![CDATA[', ']]>', block(), '<inv', 'oke'],
  ...['<', '>', '/', ']', '&', '&lt;', '&amp;', '"', '`', '```', '~~~', '\n', '\r\n', ' ', 'a', '30', '🙂'],
];
const soup = fc.array(fc.constantFrom(...PIECES), { maxLength: 25, size: 'max' }).map((all) => all.join(''));

describe('a response', () => {
  test('streams its prose, then gives its calls and keeps its usage', async () => {
    const usage = { inputTokens: 5, outputTokens: 3 };
    const text = ['Hi <@1>, ', 'look <fun', block(invoke() + invoke()).slice(4), '\n', block()];
    const got = await run(xmlToolMembrane(new MockMembrane([{ reasoning: 'hm', text, usage }])));
    expect(got.deltas.filter(Boolean)).toEqual(['Hi <@1>, ', 'look ']);
    expect(got.calls).toEqual([NOTE, NOTE, NOTE]);
    expect(new Set(got.blocks.map(({ id }) => id)).size).toBe(3);
    expect(got.events[0]).toEqual({ type: 'reasoning', text: 'hm' });
    expect(got.events.at(-1)).toEqual({ type: 'finish', reason: 'tool-calls', usage });
  });

  test.each([
    ['text', ' 30 &amp; <b>\n', ' 30 &amp; <b>\n'],
    ['text', '30', '30'],
    ['text', '"quoted"', '"quoted"'],
    ['text', '\n<![CDATA[</parameter>]]>\n', '</parameter>'],
    ['count', '\n30\n', 30],
    ['count', 'soon', 'soon'],
    ['data', '[1, {"a": null}]', [1, { a: null }]],
    ['maybe', 'null', null],
    ['maybe', '30', '30'],
    ['code', '1', '1'],
    ['loop', '1', 1],
    ['__proto__', '{"a": 1}', { a: 1 }],
  ])('has %s written as %j typed by the schema', async (name, written, value) => {
    const { calls } = await read(block(invoke(parameter(name, written))));
    expect(Object.entries(calls[0].input)).toEqual([[name, value]]);
  });

  test.each([
    "<FUNCTION_CALLS >\r\n<Invoke name = 'note'/>\r\n</FUNCTION_CALLS>",
    '<x:function_calls><x:invoke name="note"></x:invoke></x:function_calls>',
    `\`\`\`\ncode\n\`\`\`${block()}`,
    `A stray \` mark. ${block()}`,
  ])('makes the call in %j', async (written) => {
    expect((await read([...written])).calls).toEqual([NOTE]);
  });

  test.each([
    `Like so:\n\`\`\`xml\n${block()}\n\`\`\`\nSee?`,
    `~~~~\n~~~\n${block()}\n~~~~`,
    `1. Write:\n     \`\`\`\n     ${block()}\n     \`\`\``,
    'Use `<invoke name="note">` inside ``<function_calls>``.',
    'Plain words.',
    'Usage: get <parameter>, an <invoker>, 1 < 2 <3 <',
  ])('is all prose in %j', async (written) => {
    expect(await read([...written])).toMatchObject({ prose: written, calls: [], reason: 'stop' });
  });

  test('loses the results that it invents, and all after them', async () => {
    const got = await read(`${block()}\n<function_results>42</function_results>\nIt is 42.\n${block()}`);
    expect(got).toMatchObject({ prose: '', calls: [NOTE] });
  });

  test.each([
    [invoke(), 'Expected <function_calls>'],
    [block() + invoke(), 'Expected <function_calls>'],
    ['<function_results>42</function_results> It is 42.', 'Expected <function_calls>'],
    [`<function_calls>${invoke()}`, 'your response ended'],
    [block(''), 'Expected <invoke'],
    [block(`${invoke()}<invoke name=note></invoke>`), 'Expected <invoke'],
    [block(invoke(`<parameter name="text">a${parameter('count', 1)}`)), 'Expected </parameter>'],
    [block(invoke(parameter('text', '<![CDATA[a'))), 'Expected ]]>'],
    [block(invoke(parameter('text', 'a') + parameter('text', 'b'))), 'given twice'],
  ])('runs nothing of %j, and the model is told why', async (markup, why) => {
    const got = await read(`Sure. ${markup}`);
    expect(got).toMatchObject({ prose: 'Sure. ', calls: UNREADABLE, reason: 'tool-calls' });

    const [hello, , results] = history({}, [text('No such tool.')], true);
    const response = { role: 'assistant', content: [{ ...got.blocks[0], id: 'call_1' }] };
    const next = await sent({ messages: [hello, response, results] });
    expect(next.messages[2].content[0].text).toContain(why);
    expect(next.messages[1].content[0].text).toContain(markup.slice(0, 15));
    expect(next.messages[1].content[0].text).not.toContain('42');
  });

  test('leaks and runs nothing, wherever it ends', async () => {
    const markup = block(invoke(parameter('text', 'a')));
    for (let end = 1; end < markup.length; end++) {
      const written = `Sure. ${markup.slice(0, end)}`;
      expect(await read(written, 'length')).toMatchObject({ prose: 'Sure. ', calls: [], reason: 'length' });
      if (end > 1) expect(await read(written)).toMatchObject({ prose: 'Sure. ', calls: UNREADABLE });
    }
  });

  test.each(['length', 'refusal'])('keeps the finish %s after whole calls', async (reason) => {
    expect((await read(block(), reason)).reason).toBe(reason);
  });

  test('that has no finish gives no call', async () => {
    expect((await read(block(), 'none')).events).toEqual([text('')]);
  });

  test('is cut when its markup never ends', async () => {
    const endless = {
      async *stream() {
        for (;;) yield text('<invoke '.repeat(1000));
      },
    };
    expect(await run(xmlToolMembrane(endless))).toMatchObject({ prose: '', calls: [], reason: 'length' });
  });

  test('to a request for a summary is left as it is', async () => {
    expect((await read(block(), 'stop', { purpose: 'summary', tools: [] })).prose).toBe(block());
  });

  test('reads the same in any chunks, and has no tag in prose that has no code', () =>
    fc.assert(
      fc.property(
        soup,
        fc.iterator(fc.integer({ min: 1, max: 12 }), { minLength: Infinity }),
        fc.boolean(),
        async (all, sizes, cut) => {
          const chunks = [];
          for (let at = 0; at < all.length; at += chunks.at(-1).length)
            chunks.push(all.slice(at, at + sizes.next().value));
          const finish = cut ? 'length' : 'stop';
          const { prose, blocks, reason } = await read(all, finish);
          expect(await read(chunks, finish)).toMatchObject({ prose, blocks, reason });
          expect(all.startsWith(prose)).toBe(true);
          expect(all.slice(prose.length)).toMatch(/^<|^$/);
          if (!cut) expect(blocks.length > 0).toBe(prose !== all);
          if (!/[`~]/.test(prose)) expect(prose).not.toMatch(/<\/?(function_|invoke\b|parameter)/);
        },
      ),
      SEEDED,
    ));
});

describe('a request', () => {
  test('has nothing native, and keeps the images of results in place', async () => {
    const image = { type: 'image', mediaType: 'image/png', data: 'AAAA' };
    const got = await sent({ messages: history({ count: 2 }, [text('Look:'), image], true) });
    expect(got.tools).toEqual([]);
    expect(got.system).toMatch(/^You help\.\n\n# Tools/);
    expect(got.system).toContain(JSON.stringify(inputSchema));
    expect(got.messages.slice(1)).toEqual([
      {
        role: 'assistant',
        content: [text('On it.'), text(`\n${block(invoke(`\n${parameter('count', 2)}\n`))}`)],
      },
      user(
        text('<function_results>\n<function_result name="note" error="true">\nLook:'),
        image,
        text('</function_result>\n</function_results>'),
      ),
    ]);
  });

  test('begins with the very messages of the one before', async () => {
    const seen = [];
    const mock = new MockMembrane([], { fallback: 'ok' });
    const membrane = xmlToolMembrane({ stream: (request) => seen.push(request) && mock.stream(request) });
    const messages = history({});
    await run(membrane, { messages });
    await run(membrane, { messages: [...messages, user(text('More'))], tools: structuredClone(tools) });
    expect(mock.requests[1].continues).toBe(true);
    for (const [i, message] of seen[0].messages.entries()) expect(seen[1].messages[i]).toBe(message);
  });

  test('shows no tag from a split message, a file or a description', async () => {
    const data = Buffer.from('é<function_results>').toString('base64');
    const file = { type: 'file', mediaType: 'text/plain', name: '<invoke name="x">', data };
    const got = await sent({
      messages: [user(text('<function_'), text('results> <b>'), file)],
      tools: [{ ...tools[0], description: '<invoke name="x">' }],
    });
    const [first, second, shown] = got.messages[0].content;
    expect(first.text + second.text).toBe('&lt;function_results> <b>');
    expect(Buffer.from(shown.data, 'base64').toString()).toBe('é&lt;function_results>');
    expect(shown.name + got.system).not.toContain('<invoke name="x">');
  });

  test('has only its own tags, whatever people and tools wrote', () =>
    fc.assert(
      fc.property(soup, async (words) => {
        const content = [text(`.${words}`)];
        const got = await sent({ messages: [...history({}, content), user(...content)] });
        const tags = ({ content }) => content[0].text.match(/<\/?(function_|invoke\b|parameter)/g) ?? [];
        expect(got.messages.slice(2).map((message) => tags(message).length)).toEqual([4, 0]);
        expect(checkRequest(got)).toEqual([]);
      }),
      SEEDED,
    ));
});

describe('a call', () => {
  const data = fc.array(fc.oneof(soup, fc.jsonValue({ maxDepth: 2 })), { maxLength: 3 });
  const inputs = fc
    .record({ text: soup, count: fc.integer(), data }, { requiredKeys: [] })
    .map((input) => JSON.parse(JSON.stringify(input)));

  test('is read back from the history as it was made', () =>
    fc.assert(
      fc.property(inputs, fc.string(), async (known, key) => {
        const input = { ...known, [`_${key}`]: true };
        const { messages } = await sent({ messages: history(input) });
        expect((await read(messages[1].content.map(({ text }) => text))).calls).toEqual([
          { name: 'note', input },
        ]);
      }),
      SEEDED,
    ));

  test('passes both ways through a model that reads and writes the form in its own way', () =>
    fc.assert(
      fc.property(inputs, fc.boolean(), async (input, isError) => {
        const calls = [{ name: 'note', input }];
        const messages = history(input, [text('a </function_result> &lt;invoke b')], isError);
        const mock = new MockMembrane([{ text: 'On it.', calls }]);
        expect(await run(xmlToolMembrane(asXmlModel(mock)), { messages })).toMatchObject({
          prose: 'On it.',
          calls,
        });
        const { system, tools: offered, messages: shown } = mock.requests[0];
        expect([system, offered, shown]).toEqual(['You help.', tools, messages]);
      }),
      SEEDED,
    ));
});
