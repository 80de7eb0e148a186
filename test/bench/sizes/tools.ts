import assert from 'node:assert/strict';
import { type Block, tool } from 'earshot';
import { z } from 'zod';
import { type Case, deltasOf, model, prose, range } from './rig.js';

const text = (text: string) => ({ type: 'text' as const, text });

/** Makes these calls, and then says how many worked. */
export const calling = (count: number, name = 'get') =>
  model(({ messages, purpose }) => {
    const results = messages.at(-1)?.content.filter((block) => block.type === 'tool-result') ?? [];
    if (purpose === 'summary' || results.length > 0)
      return [text(`${results.filter(({ isError }) => !isError).length} worked.`)];
    return range(count).map((n) => ({ type: 'tool-call', id: `call_${n}`, name, input: {} }));
  });

const returning = (value: unknown) => tool({ name: 'get', description: 'A value.', run: () => value });

const results = (
  name: string,
  unit: string,
  usual: number,
  of: (size: number) => [number, unknown],
): Case => ({
  name,
  unit,
  usual,
  async prepare(size, rig) {
    const [calls, value] = of(size);
    const framework = await rig.start({ membrane: calling(calls), tools: [returning(value)] });
    return async () => assert.equal((await framework.ask('helper', 'Look.')).text, `${calls} worked.`);
  },
});

/** `of` gives the number of images and the kilobytes of each. The model says how many it saw. */
const images = (name: string, unit: string, usual: number, of: (size: number) => [number, number]): Case => ({
  name,
  unit,
  usual,
  async prepare(size, rig) {
    const [count, kilobytes] = of(size);
    const data = Buffer.alloc(kilobytes * 1000, prose(999)).toString('base64');
    const content: Block[] = range(count).map(() => ({ type: 'image', mediaType: 'image/png', data }));
    const membrane = model(({ messages }) => [
      text(`${messages.flatMap(({ content }) => content).filter(({ type }) => type === 'image').length}`),
    ]);
    const framework = await rig.start({ membrane, agent: { contextTokens: 1_000_000 } });
    return async () => assert.equal((await framework.ask('helper', content)).text, `${count}`);
  },
});

export const tools: Case[] = [
  {
    name: 'Start and a turn, with a tool list',
    unit: 'tools',
    usual: 50,
    async prepare(size, rig) {
      const input = () => z.object({ id: z.string().optional(), limit: z.int().min(1).optional() });
      const options = range(size).map((n) => ({
        name: `tool_${n}`,
        description: prose(100),
        input: input(),
      }));
      return async () => {
        const framework = await rig.start({
          membrane: calling(1, `tool_${size - 1}`),
          tools: options.map((each) => tool({ ...each, run: () => 'Done.' })),
          agent: { contextTokens: 1_000_000 },
        });
        assert.equal((await framework.ask('helper', 'Look.')).text, '1 worked.');
      };
    },
  },
  results('Calls in one round', 'calls', 10, (size) => [size, prose(50)]),
  results('A result of text', 'characters', 100_000, (size) => [1, prose(size)]),
  results('A result of records', 'records', 1000, (size) => [
    1,
    range(size).map((id) => ({ id, green: true })),
  ]),
  {
    name: 'A streamed XML call',
    unit: 'characters',
    usual: 8000,
    async prepare(size, rig) {
      const body = prose(size);
      const markup = `<function_calls><invoke name="put"><parameter name="body">${body}</parameter></invoke></function_calls>`;
      const rounds = [deltasOf(markup).map(text)];
      const given: string[] = [];
      const put = tool({
        name: 'put',
        description: 'Takes text.',
        input: z.object({ body: z.string() }),
        run: (input) => given.push(input.body),
      });
      const membrane = model(() => rounds.shift() ?? [text('Done.')]);
      const framework = await rig.start({ membrane, tools: [put], agent: { toolMode: 'xml' } });
      return async () => {
        await framework.ask('helper', 'Write.');
        assert(given.join() === body, 'the input was changed');
      };
    },
  },
  images('A turn with one image', 'kB', 150, (size) => [1, size]),
  images('A turn with images of 50 kB', 'images', 2, (size) => [size, 50]),
];
