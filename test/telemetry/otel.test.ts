import { SpanKind, SpanStatusCode } from '@opentelemetry/api';
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-base';
import { MembraneError, tool } from 'earshot';
import { traceFramework } from 'earshot/otel';
import { Latch, MockMembrane } from 'earshot/testing';
import { expect, test, vi } from 'vitest';
import { call, world } from '../harness.js';
import { background, run, scripting } from '../scripts/rig.js';

/** Reading `spans` also checks that each span which was started has been ended, once. */
function traced(w, options = {}) {
  const exporter = new InMemorySpanExporter();
  const ends = [];
  const counter = { onStart: (span) => ends.push(vi.spyOn(span, 'end')), onEnd() {} };
  const spanProcessors = [new SimpleSpanProcessor(exporter), counter];
  const tracerProvider = new BasicTracerProvider({ spanProcessors });
  const t = {
    stop: traceFramework(w.framework, { tracerProvider, ...options }),
    get spans() {
      expect(ends.map((end) => end.mock.calls.length)).toEqual(ends.map(() => 1));
      return exporter.getFinishedSpans();
    },
    named: (name) => t.spans.find((span) => span.name === name),
    /** Each span as its path from the root, with its outcome and its error. */
    get tree() {
      const { spans } = t;
      const path = ({ name, parentSpanContext: up }) =>
        up ? `${path(spans.find((each) => each.spanContext().spanId === up.spanId))} > ${name}` : name;
      const line = (span) => [path(span), span.attributes['earshot.outcome'], span.attributes['error.type']];
      return spans.map((span) => line(span).filter(Boolean).join(', ')).sort();
    },
  };
  return t;
}

const TURN = 'invoke_agent helper';
const overloaded = () => ({ fail: new MembraneError('secret overload', { retryable: true }) });

test('a turn is the parent of its requests and calls, under the names of the conventions', async () => {
  const usage = { inputTokens: 100, outputTokens: 7, cachedInputTokens: 60 };
  const membrane = new MockMembrane([
    { calls: [{ name: 'work', id: 'c1' }], usage },
    { text: 'Done.', usage },
  ]);
  membrane.model = { id: 'claude', provider: 'anthropic.messages' };
  const w = await world([], { membrane });
  const t = traced(w);
  w.work.release();
  await w.ask('Go.', { conversation: 'ada' });

  expect(t.tree).toEqual([
    `${TURN} > chat claude`,
    `${TURN} > chat claude`,
    `${TURN} > execute_tool work`,
    `${TURN}, spoke`,
  ]);
  expect(t.named('chat claude').kind).toBe(SpanKind.CLIENT);
  expect(t.named('chat claude').attributes).toEqual({
    'gen_ai.operation.name': 'chat',
    'gen_ai.agent.name': 'helper',
    'gen_ai.conversation.id': 'ada',
    'gen_ai.provider.name': 'anthropic',
    'gen_ai.request.model': 'claude',
    'gen_ai.request.stream': true,
    'gen_ai.response.finish_reasons': ['tool_call'],
    'gen_ai.usage.input_tokens': 100,
    'gen_ai.usage.output_tokens': 7,
    'gen_ai.usage.cache_read.input_tokens': 60,
  });
  expect(t.named('execute_tool work').attributes).toMatchObject({ 'gen_ai.tool.call.id': 'c1' });
  expect(t.named(TURN).attributes).toMatchObject({ 'gen_ai.usage.input_tokens': 200 });
});

test('conversations that run at once, with the same call id, keep their own traces', async () => {
  const work = { calls: [{ name: 'work', id: 'same' }] };
  const w = await world([work, work], { fallback: 'Done.' });
  const t = traced(w);
  const asks = ['ada', 'bob'].map((conversation) => w.ask('Go.', { conversation }));
  await w.settle();
  w.work.release();
  await Promise.all(asks);

  const traces = Map.groupBy(t.spans, (span) => span.spanContext().traceId).values();
  const keys = traces.map((spans) => spans.map((span) => span.attributes['gen_ai.conversation.id']).join());
  expect([...keys].sort()).toEqual(['ada,ada,ada,ada', 'bob,bob,bob,bob']);
});

test('no span is kept once it has ended', async () => {
  const w = await world([call('work'), 'Done.', { fail: new Error('Broken.') }]);
  const t = traced(w);
  w.work.release();
  await w.ask('Go.');
  await w.ask('Again.', { conversation: 'ada' }).catch(() => {});
  // This ends all that is still held, so a span that was kept would end twice.
  t.stop();

  expect(t.spans).toHaveLength(6);
});

test('one span covers a request and its retries', async () => {
  const w = await world([overloaded(), overloaded(), 'Hi.']);
  const t = traced(w);
  await w.say('general', 'Go.');
  await w.clock.advance(60_000);

  expect(t.tree).toEqual([`${TURN} > chat`, `${TURN}, spoke`]);
  expect(t.named('chat').events.map(({ attributes }) => attributes['error.type'])).toEqual([
    'MembraneError',
    'MembraneError',
  ]);
});

test.each([
  [{}, undefined],
  [{ errorMessages: true }, 'secret fault'],
])('with %j, a failure is recorded with the words %j', async (options, message) => {
  const leak = tool({ name: 'leak', description: '', run: () => Promise.reject(new Error('secret')) });
  const calls = [{ name: 'leak', input: { note: 'secret' } }, { name: 'secret' }];
  const script = [{ text: 'secret', calls }, overloaded(), { fail: new TypeError('secret fault') }];
  const w = await world(script, { tools: [leak] });
  const t = traced(w, options);
  const asking = w.ask('secret', { context: 'secret' }).catch(({ code }) => code);
  await w.clock.advance(10_000);

  expect(await asking).toBe('turn-failed');
  expect(t.tree).toEqual([
    `${TURN} > chat`,
    `${TURN} > chat, TypeError`,
    `${TURN} > execute_tool _OTHER, tool_error`,
    `${TURN} > execute_tool leak, tool_error`,
    `${TURN}, failed, turn-failed`,
  ]);
  expect(t.spans.at(-2).status).toEqual({ code: SpanStatusCode.ERROR, message });
  const exported = t.spans.map(({ name, attributes, events, status }) => [name, attributes, events, status]);
  expect(JSON.stringify(exported).includes('secret')).toBe(message !== undefined);
});

const moments = {
  'a request': [() => ({ hold: new Latch() }), ['chat, cut']],
  'a back-off': [overloaded, ['chat, cut']],
  'a call': [() => call('work'), ['chat', 'execute_tool work, cut']],
};
const endings = {
  'an abort': [(w) => w.framework.abort('helper'), 'aborted'],
  'a stop': [(w) => w.framework.stop(), 'cut'],
  'the end of tracing': [(_, t) => t.stop(), 'cut'],
};

test.each(Object.keys(endings).flatMap((ending) => Object.keys(moments).map((moment) => [ending, moment])))(
  '%s during %s ends every span, with no error',
  async (ending, moment) => {
    const [[round, children], [end, outcome]] = [moments[moment], endings[ending]];
    const w = await world([round()], { fallback: 'Done.' });
    const t = traced(w);
    await w.say('general', 'Go.');
    await w.settle();
    await end(w, t);
    await w.settle();

    expect(t.tree).toEqual([...children.map((child) => `${TURN} > ${child}`), `${TURN}, ${outcome}`]);
  },
);

test('a stop ends the span of a tool that ignores it', async () => {
  const deaf = tool({ name: 'deaf', description: '', run: () => new Promise(() => {}) });
  const w = await world([call('deaf')], { tools: [deaf] });
  const t = traced(w);
  await w.say('general', 'Go.');
  await w.settle();
  const stopping = w.framework.stop();
  await w.clock.advance(60_000);
  await stopping;

  expect(t.tree).toEqual([`${TURN} > chat`, `${TURN} > execute_tool deaf, cut`, `${TURN}, cut`]);
});

test('a broken store ends the span at once, and the resumed turn has another', async () => {
  const hold = new Latch();
  const w = await world([{ text: 'Lost.', hold }, 'Done.']);
  const t = traced(w);
  await w.say('general', 'Go.');
  await hold.reached;
  w.beforeCommit = vi.fn().mockRejectedValueOnce(new Error('disk full'));
  hold.release();
  await w.settle();
  expect(t.tree).toEqual([`${TURN} > chat, cut`, `${TURN}, cut, store-failed`]);

  await w.clock.advance(1000);
  const [first, second] = t.spans.filter(({ name }) => name === TURN).map(({ attributes }) => attributes);
  expect(second).toMatchObject({
    'earshot.turn.id': first['earshot.turn.id'],
    'earshot.turn.resumed': true,
    'earshot.outcome': 'spoke',
  });
});

test('a store failure that does not cut the turn leaves its span alone', async () => {
  const fallback = ({ messages }) =>
    messages.at(-1).content[0].type === 'tool-result' ? 'Fine.' : call('work');
  const w = await world([], { fallback, agent: { contextTokens: 8000 }, limits: { tokensPerDay: 1e9 } });
  const t = traced(w);
  // Only the count of a summary's tokens is committed with no fence.
  w.beforeCommit = (_, fence) => fence ?? Promise.reject(new Error('disk full'));
  w.work.release();
  let turns = 0;
  for (; w.summaries.length === 0 && turns < 50; turns++) await w.ask('word '.repeat(500));
  await w.idle();

  expect(w.events('error')).toMatchObject([{ conversation: '~main', error: { code: 'store-failed' } }]);
  expect(t.tree.filter((line) => !line.includes('>'))).toEqual(Array(turns).fill(`${TURN}, spoke`));
});

test("a turn's span sums the cached tokens too", async () => {
  const usage = { inputTokens: 100, cachedInputTokens: 60, outputTokens: 5 };
  const w = await world([call('work', {}, { usage }), { text: 'Done.', usage }]);
  const t = traced(w);
  w.work.release();
  await w.ask('Go.');
  expect(t.named(TURN).attributes['gen_ai.usage.cache_read.input_tokens']).toBe(120);
});

test("a script's calls are children of the call that runs it, and an operator's call is a root", async () => {
  const w = await scripting([run('await tools.echo({ value: 1 })'), 'Done.']);
  const t = traced(w);
  await w.ask('Go.');
  await w.framework.executeToolCall('helper', 'echo', {});

  expect(t.tree).toContain(`${TURN} > execute_tool code_execution > execute_tool echo`);
  expect(t.tree).toContain('execute_tool echo');
});

test("a background script's call outlasts its turn", async () => {
  const w = await scripting([background('await tools.work({})')], { fallback: 'Done.' });
  const t = traced(w);
  await w.ask('Go.');
  await w.work.reached;
  const finished = w.next('tool:finished', ({ tool }) => tool === 'work');
  w.work.release();
  await finished;
  t.stop();

  expect(t.tree).toContainEqual(expect.stringMatching(/execute_tool work$/));
});

test('tracing that starts in the middle of a turn leaves that turn out', async () => {
  const w = await world([call('work'), 'One.', 'Two.']);
  const first = w.ask('Go.');
  await w.work.reached;
  const t = traced(w);
  w.work.release();
  await first;
  await w.ask('Again.');

  expect([t.tree, w.events('error')]).toEqual([[`${TURN} > chat`, `${TURN}, spoke`], []]);
});

test('a wrong option is refused by name', async () => {
  const w = await world();
  expect(() => traceFramework(w.framework, { tracer: {} })).toThrow('"tracer"');
});
