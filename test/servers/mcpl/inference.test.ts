import { Latch } from 'earshot/testing';
import { describe, expect, test } from 'vitest';
import { call } from '../../harness.js';
import { MANIFEST, never } from './peer.js';
import { GRANTS, rig, TRANSPORTS } from './rig.js';

const HOOK = 'contextHooks.beforeInference';
const ASK_HOOK = 'context/beforeInference';
const usage = { inputTokens: 300, outputTokens: 100 };
const injecting = (...positions) => ({
  contextInjections: positions.map((position) => ({ namespace: 'n', position, content: `<${position}>` })),
});

async function thinker(script, { transport, grants = [], inference, ...rest } = {}) {
  const manifest = { ...MANIFEST, featureSets: { think: { uses: ['inferenceRequest'] } } };
  const it = await rig(script, {
    peer: { transport, manifest },
    options: {
      grants: ['inferenceRequest', ...grants],
      inference: { tokensPerDay: 1000, maxOutputTokens: 300, ...inference },
    },
    ...rest,
  });
  const infer = (more, ahead) =>
    it.peer.request(
      'inference/request',
      { featureSet: 'think', messages: [{ role: 'user', content: 'sum up' }], ...more },
      ahead,
    );
  return { ...it, infer };
}

describe.each(TRANSPORTS)('over %s', (transport) => {
  test('a hook sees the message, and adds context only at the positions that it was granted', async () => {
    const grants = [...GRANTS, `${HOOK}.observe`, `${HOOK}.inject.beforeUser`, `${HOOK}.inject.afterUser`];
    const handlers = { [ASK_HOOK]: () => injecting('afterUser', 'system', 'nowhere', 'beforeUser') };
    const { w, peer, say, errors } = await rig([{}], { peer: { transport, handlers }, options: { grants } });
    await say('what was it?');
    await w.idle();
    expect(peer.got(ASK_HOOK)).toMatchObject([{ userMessage: 'what was it?', turnIndex: 0 }]);
    expect(w.requests[0].text.match(/<(afterUser|system|nowhere|beforeUser)>/g)).toEqual([
      '<beforeUser>',
      '<afterUser>',
    ]);
    expect(errors()).toContainEqual(expect.stringContaining(`no grant of ${HOOK}.inject.system`));
  });

  test("a server's inference streams, and sees nothing of the agent", async () => {
    const { w, peer, infer } = await thinker([{ text: ['In ', 'short'], usage, finish: 'length' }], {
      transport,
      grants: ['inferenceRequest.streaming'],
    });
    const messages = [
      { role: 'system', content: 'Be brief.' },
      { role: 'user', content: 'sum up' },
    ];
    expect(await infer({ messages, stream: true })).toMatchObject({
      content: 'In short',
      finishReason: 'max_tokens',
      usage,
    });
    expect(peer.got('inference/chunk')).toEqual([
      { requestId: 1, index: 0, delta: 'In ' },
      { requestId: 1, index: 1, delta: 'short' },
    ]);
    expect(w.requests).toMatchObject([{ purpose: 'server', tools: [], text: 'Be brief.\nsum up' }]);
  });

  test('inference is refused while a hook is unanswered, and allowed right behind its answer', async () => {
    const { w, peer, infer } = await thinker([], { transport, grants: [`${HOOK}.observe`], fallback: 'Ok' });
    const answers = {};
    peer.handlers[ASK_HOOK] = async (_, id) => {
      answers.during = await infer();
      answers.after = infer({}, [{ id, result: injecting() }]);
      return never();
    };
    await w.ask('hello');
    expect(answers.during.error.code).toBe(-32002);
    expect((await answers.after).content).toBe('Ok');
  });
});

describe('a hook', () => {
  const options = { grants: [`${HOOK}.inject.*`] };

  test('that may only inject is not shown the message, nor whose conversation it is', async () => {
    const { w, peer } = await rig(['Hi'], {
      peer: { handlers: { [ASK_HOOK]: () => injecting('system') } },
      options,
    });
    await w.ask('a secret', { conversation: 'secret-user' });
    expect(peer.got(ASK_HOOK)).toMatchObject([{ userMessage: null }]);
    expect(JSON.stringify(peer.received)).not.toContain('secret');
    expect(w.requests[0].addedText).toContain('<system>');
  });

  test('that hangs holds up a turn for five seconds', async () => {
    const { w, peer, errors } = await rig(['Hi'], { peer: { handlers: { [ASK_HOOK]: never } }, options });
    const asked = w.ask('hello');
    await peer.until(ASK_HOOK);
    await w.clock.advance(4999);
    expect(w.requests).toHaveLength(0);
    await w.clock.advance(1);
    await asked;
    expect(errors().at(-1)).toContain('no answer within 5 s');
  });

  test('that loses its grant before it answers adds nothing', async () => {
    const { w, peer, server } = await rig(['Hi'], { options });
    peer.handlers[ASK_HOOK] = () => server.setPermissions({ grants: [] }).then(() => injecting('system'));
    await w.ask('hello');
    expect(peer.got(ASK_HOOK)).toHaveLength(1);
    expect(w.requests[0].text).not.toContain('<system>');
  });
});

test('each turn that starts ends once, with its usage and no content', async () => {
  const script = [call('work', {}, { usage }), { text: 'Done', usage }, { fail: new Error('down') }];
  const { w, peer } = await rig(script, { options: { grants: ['inferenceLifecycle'] } });
  w.work.release();
  await w.ask('one');
  await w.ask('two').catch(() => {});
  await peer.until('inference/lifecycle', 4);
  const [first, , second] = peer.got('inference/lifecycle');
  const ids = ({ inferenceId }, turnIndex) => ({
    inferenceId,
    conversationId: first.conversationId,
    turnIndex,
  });
  expect(peer.got('inference/lifecycle')).toEqual([
    { ...ids(first, 0), phase: 'started' },
    { ...ids(first, 0), phase: 'completed', usage: { inputTokens: 600, outputTokens: 200 } },
    { ...ids(second, 1), phase: 'started' },
    { ...ids(second, 1), phase: 'failed' },
  ]);
});

test("model/info describes the agent's model", async () => {
  const membrane = { model: { id: 'm-1', provider: 'acme' }, stream: never };
  const { peer } = await rig([], {
    membrane,
    agent: { contextTokens: 50_000 },
    options: { grants: ['modelInfo'] },
  });
  expect(await peer.request('model/info')).toEqual({
    id: 'm-1',
    vendor: 'acme',
    contextWindow: 50_000,
    capabilities: [],
  });
});

describe('the budget', () => {
  const spent = { error: { code: -32000, data: { reason: 'budget_exhausted' } } };

  test('is charged what was used, survives a restart, and is whole again the next day', async () => {
    const { w, infer } = await thinker([], { fallback: { text: 'Ok', usage } });
    expect([(await infer()).content, (await infer()).content]).toEqual(['Ok', 'Ok']);
    await w.restart();
    expect(await infer()).toMatchObject(spent);
    expect(w.requests).toHaveLength(2);
    await w.restart({ downMs: 15 * 60 * 60_000 });
    expect((await infer()).content).toBe('Ok');
  });

  test('cannot be overdrawn by requests at once, or by asking for more tokens', async () => {
    const hold = new Latch();
    const { w, infer } = await thinker([], { fallback: { text: 'Ok', hold } });
    const answers = Array.from({ length: 4 }, () => infer({ preferences: { maxTokens: 1 + 10 ** 6 } }));
    expect(await answers[3]).toMatchObject(spent);
    hold.release();
    await Promise.all(answers);
    expect(w.requests).toHaveLength(3);
  });

  test('is not charged for a request that was never made', async () => {
    const { infer } = await thinker(['Ok'], { inference: { tokensPerDay: 320 } });
    expect((await infer({ stream: true })).error.data.capability).toBe('inferenceRequest.streaming');
    expect((await infer({ featureSet: 'other' })).error.code).toBe(-32003);
    for (let count = 0; count < 5; count++)
      expect((await infer({ messages: [{ role: 'assistant', content: 'x' }] })).error.code).toBe(-32602);
    expect((await infer()).content).toBe('Ok');
  });
});

test("a model's failure stays with the host, and an outage aborts the request", async () => {
  const hold = new Latch();
  const { w, infer, errors, outage } = await thinker([{ fail: new Error('key sk-1 is wrong') }, { hold }]);
  expect(await infer()).toEqual({ error: { code: -32603, message: 'Internal error' } });
  expect(errors().at(-1)).toContain('key sk-1 is wrong');
  void infer();
  await hold.reached;
  await outage();
  expect(w.requests[1].signal.aborted).toBe(true);
});
