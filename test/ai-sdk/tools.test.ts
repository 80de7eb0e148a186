import { spawnSync } from 'node:child_process';
import { anthropic } from '@ai-sdk/anthropic';
import { dynamicTool, jsonSchema, tool as sdkTool, zodSchema } from 'ai';
import { AgentFramework, memoryStore, tool } from 'earshot';
import { aiSdkTools } from 'earshot/ai-sdk';
import { MockMembrane } from 'earshot/testing';
import * as v from 'valibot';
import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import * as mini from 'zod/mini';
import { z as z3 } from 'zod/v3';
import { call, world } from '../harness.js';

const CITY = { type: 'object', properties: { city: { type: 'string' } }, required: ['city'] };
const city = z.object({ city: z.string() });
const validate = (value) => {
  const { success, data, error } = city.safeParse(value);
  return success ? { success, value: data } : { success, error };
};
const weather = (more) => sdkTool({ inputSchema: city, execute: ({ city }) => `Sun in ${city}.`, ...more });
const text = (text) => ({ type: 'text', text });
const oslo = (w, options) => w.framework.executeToolCall('helper', 'weather', { city: 'Oslo' }, options);
const having = (more) => world([], { tools: [{ weather: weather(more) }] });

async function create(options) {
  const agents = [{ name: 'helper', systemPrompt: 'You help.' }];
  const membrane = new MockMembrane();
  const framework = await AgentFramework.create({ store: memoryStore(), membrane, agents, ...options });
  onTestFinished(() => framework.stop());
  await framework.start();
  return { framework };
}

const valibot = v.object({ city: v.string() });
const described = { '~standard': { ...valibot['~standard'], jsonSchema: { input: () => CITY } } };
const ours = (more) =>
  tool({ name: 'weather', description: '', run: ({ city }) => `Sun in ${city}.`, ...more });

test.each([
  ['zod', { weather: weather() }],
  ['zod/mini', { weather: weather({ inputSchema: mini.object({ city: mini.string() }) }) }],
  ['zod 3 in zodSchema', { weather: weather({ inputSchema: zodSchema(z3.object({ city: z3.string() })) }) }],
  ['jsonSchema', { weather: weather({ inputSchema: jsonSchema(CITY, { validate }) }) }],
  ['a lazy schema', { weather: weather({ inputSchema: () => zodSchema(city) }) }],
  ['dynamicTool', { weather: dynamicTool(weather()) }],
  ['valibot beside its JSON Schema', ours({ input: valibot, jsonSchema: CITY })],
  ['a Standard JSON Schema', ours({ input: described })],
])('a tool with %s is described, checked and run', async (_, given) => {
  const script = [call('weather', { city: 5 }), call('weather', { city: 'Oslo' }), 'Done.'];
  const w = await world(script, { tools: [given] });
  await w.ask('Go.');

  expect(w.requests[0].tools.find(({ name }) => name === 'weather').inputSchema).toMatchObject(CITY);
  expect(w.requests[1].results.at(-1)).toMatchObject({
    isError: true,
    content: [text(expect.stringMatching(/its input is wrong: .*city/s))],
  });
  expect(w.requests[2].results.at(-1).content).toEqual([text('Sun in Oslo.')]);
});

test("a tool gets what its schema makes of the input, and a schema's own checks run once", async () => {
  const check = vi.fn(async () => true);
  const shout = v.objectAsync({ city: v.pipeAsync(v.string(), v.checkAsync(check), v.toUpperCase()) });
  const first = await create({ tools: [ours({ input: shout, jsonSchema: CITY })] });
  const second = await create({ tools: [ours({ input: city.refine(check) })] });

  expect((await oslo(first)).content).toEqual([text('Sun in OSLO.')]);
  await oslo(second);
  expect(check).toHaveBeenCalledTimes(2);
});

test.each([
  [{ input: valibot }, /"weather".*valibot schema has no JSON Schema. Give tool\(\) one as jsonSchema/],
  [{ input: CITY }, 'not a Standard Schema'],
  [{ input: v.string(), jsonSchema: { type: 'string' } }, 'only an object'],
])('input %# that cannot be described is refused', (more, why) => {
  expect(() => ours(more)).toThrow(why);
});

test.each([
  ['tools', { tools: { weather: weather() } }],
  ["a module's tools", { modules: [{ name: 'sky', tools: { weather: weather() } }] }],
  ["a list in a module's tools", { modules: [{ name: 'sky', tools: [{ weather: weather() }] }] }],
])('a record can be given as %s', async (_, options) => {
  expect((await oslo(await create(options))).content).toEqual([text('Sun in Oslo.')]);
});

test.each([
  [{ search: anthropic.tools.webSearch_20250305() }, /"search".*only its provider/],
  [{ weather: weather({ execute: undefined }) }, /"weather".*no execute/],
  [{ weather: weather({ inputSchema: jsonSchema(Promise.resolve(CITY)) }) }, 'is a promise'],
  [{ weather: weather({ inputSchema: CITY }) }, 'no known kind'],
  [{ 'the weather': weather() }, 'reject the tool name'],
  [{ weather: ours() }, 'Put it in a list'],
  [[weather()], 'gets its name from a record'],
  [[undefined], 'tools[0]'],
  [[ours(), { weather: weather() }], 'Two tools are named'],
  [Promise.resolve({ weather: weather() }), 'tools: expected tools, and got a promise'],
  [[Promise.resolve({})], 'Await it'],
])('unusable tools %# are refused by name', async (tools, why) => {
  const error = await create({ tools }).catch((error) => error);
  expect(error.code).toBe('invalid-option');
  expect(error.message).toMatch(why);
});

test('execute gets its options, and a generator stops when its signal aborts', async () => {
  const seen = [];
  const execute = async function* (_, options) {
    seen.push(options);
    await w.work.wait();
    yield 'one';
    seen.push('went on');
  };
  const tools = [{ weather: weather({ execute, contextSchema: z.object({ user: z.string().trim() }) }) }];
  const w = await world([{ calls: [{ name: 'weather', id: 'c1', input: { city: 'Oslo' } }] }], { tools });
  w.ask('Go.', { context: { user: ' ada ' } }).catch(() => {});
  await w.work.reached;
  await w.framework.abort('helper');
  w.work.release();
  await w.settle();

  expect(seen).toMatchObject([
    { toolCallId: 'c1', messages: [], context: { user: 'ada' }, abortSignal: { aborted: true } },
  ]);
  expect((await oslo(w)).content[0].text).toContain('wrong context');
});

test("toolsContext reaches the description and execute, and a generator's last value is the result", async () => {
  const given = weather({
    description: ({ context }) => `In ${context.unit}.`,
    async *execute(_, { context }) {
      yield 'Loading.';
      yield context;
    },
  });
  const tools = aiSdkTools({ weather: given }, { toolsContext: { weather: { unit: 'C' } } });

  expect(tools[0].description).toBe('In C.');
  expect((await oslo(await create({ tools }))).content).toEqual([text('{"unit":"C"}')]);
});

const png = { type: 'image', mediaType: 'image/png', data: 'AQID' };
const parts = (...value) => ({ type: 'content', value });
const file = (data, mediaType = 'image/png') => ({ type: 'file', mediaType, data });

test.each(
  [
    [{ type: 'text', value: 'Short.' }, [text('Short.')]],
    [{ type: 'json', value: { a: 1 } }, [text('{"a":1}')]],
    [{ type: 'error-text', value: 'No.' }, [text('weather failed: No.')], true],
    [{ type: 'error-json', value: [1] }, [text('weather failed: [1]')], true],
    [{ type: 'execution-denied', reason: 'No.' }, [text('weather failed: No.')], true],
    ['Bare.', [text(expect.stringContaining('no known type'))], true],
    [parts(text('A map:'), { ...png, type: 'image-data' }), [text('A map:'), png]],
    [parts(file({ type: 'data', data: new Uint8Array([1, 2, 3]) })), [png]],
    [parts({ type: 'image-url', url: 'data:image/png;base64,AQID' }), [png]],
    [
      parts(file({ type: 'url', url: new URL('https://example.com/a') })),
      [text(expect.stringContaining('not fetched'))],
    ],
    [parts(file({ type: 'reference', reference: {} })), [text(expect.stringContaining('cannot be shown'))]],
    [
      parts({ ...file({ type: 'data', data: 'AQID' }, 'application/pdf'), filename: 'a.pdf' }),
      [{ type: 'file', mediaType: 'application/pdf', data: 'AQID', name: 'a.pdf' }],
    ],
  ].map(([output, content, isError = false]) => [output, content, isError]),
)('toModelOutput %# decides what the model reads', async (output, content, isError) => {
  const toModelOutput = vi.fn(() => output);
  expect(await oslo(await having({ toModelOutput }))).toMatchObject({ content, isError });
  expect(toModelOutput.mock.calls).toMatchObject([[{ input: { city: 'Oslo' }, output: 'Sun in Oslo.' }]]);
});

const inOslo = ({ city }) => city === 'Oslo';

test.each([
  [true, undefined, 'Pending'],
  [inOslo, undefined, 'Pending'],
  [() => undefined, undefined, 'Sun'],
  [true, { weather: 'approved' }, 'Sun'],
  [false, { weather: 'user-approval' }, 'Pending'],
  [false, { weather: 'misspelt' }, 'Pending'],
  [false, { weather: (input) => ({ type: 'denied', reason: input.city }) }, 'not run: Oslo'],
  [false, ({ toolCall }) => (toolCall.toolName === 'weather' ? 'user-approval' : undefined), 'Pending'],
  [true, () => undefined, 'Sun'],
])(
  'approval %#: needsApproval and toolApproval decide whether a call runs',
  async (needsApproval, toolApproval, said) => {
    const execute = vi.fn(() => 'Sun.');
    const w = await create({
      tools: aiSdkTools({ weather: weather({ needsApproval, execute }) }, { toolApproval }),
    });

    expect((await oslo(w)).content[0].text).toContain(said);
    expect(execute).toHaveBeenCalledTimes(said === 'Sun' ? 1 : 0);
  },
);

test('an approved call runs, and a misspelt name in toolApproval is refused', async () => {
  const w = await having({ needsApproval: true });
  await oslo(w);
  const [{ id }] = w.events('approval:requested');

  expect((await w.framework.approvals.approve(id)).content).toEqual([text('Sun in Oslo.')]);
  expect(() => aiSdkTools({ weather: weather() }, { toolApproval: { wether: 'denied' } })).toThrow('wether');
});

test.each([
  ['safe', 2],
  [undefined, 1],
])('with replay %s, a call that a crash cut has run %i times', async (replay, runs) => {
  const execute = vi.fn(() => w.work.wait());
  const tools = [{ weather: weather({ replay, execute }) }];
  const w = await world([call('weather', { city: 'Oslo' })], { tools, fallback: 'Done.' });
  await w.say('general', 'Go.');
  await w.work.reached;
  await w.crash();
  await w.settle();

  expect(execute).toHaveBeenCalledTimes(runs);
  w.work.release();
});

test('the types take real AI SDK tools, and infer the input of any Standard Schema', () => {
  const tsc = spawnSync('npx', ['tsc', '-p', import.meta.dirname], { encoding: 'utf8' });
  expect([tsc.stdout, tsc.status]).toEqual(['', 0]);
}, 120_000);
