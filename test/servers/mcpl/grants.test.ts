import { mcplServer } from 'earshot/mcpl';
import { Latch } from 'earshot/testing';
import { describe, expect, test } from 'vitest';
import { call } from '../../harness.js';
import { fault, MANIFEST, never } from './peer.js';
import { channel, event, GRANTS, message, rig, startPeer, TRANSPORTS } from './rig.js';

const toolsOf = (request) => request.tools.map(({ name }) => name).filter((name) => name.startsWith('hub'));

describe.each(TRANSPORTS)('over %s', (transport) => {
  test('the handshake offers what the host implements, and grants what both sides allow', async () => {
    const manifest = { ...MANIFEST, channels: { register: true, publish: true, typing: false } };
    const { peer } = await rig([], { peer: { transport, manifest } });
    const [initialize, initialized, update] = peer.received;
    expect(initialize.params.capabilities.experimental.mcpl).toMatchObject({
      version: '0.5',
      eventCoalescing: true,
    });
    expect(initialize.params.capabilities.experimental.mcpl.channels).not.toHaveProperty('acknowledge');
    expect(initialized.method).toBe('notifications/initialized');
    expect(update).toMatchObject({ id: expect.any(Number), method: 'featureSets/update' });
    expect(update.params).toMatchObject({
      effectiveCapabilities: ['tools', 'pushEvents', 'channels.register', 'channels.publish'],
      enabled: ['chat', 'docs'],
    });
  });

  test('a request before the receipt is refused, and one right behind it is accepted', async () => {
    const peer = await startPeer({ transport });
    const answers = {};
    peer.handlers['featureSets/update'] = async (_, id) => {
      answers.early = await peer.request('push/event', event('early'));
      answers.prompt = peer.request('push/event', event('prompt'), [{ id, result: { accepted: true } }]);
      return never();
    };
    const { w } = await rig([{}], { peer });
    expect(answers.early.error).toMatchObject({ code: -32002, data: { capability: 'pushEvents' } });
    expect(await answers.prompt).toEqual({ accepted: true });
    await w.idle();
    expect(w.requests[0].text).toContain('prompt');
    expect(w.requests[0].text).not.toContain('early');
  });

  test('an older server that registers at once, and knows no policy exchange, is heard', async () => {
    const featureSets = [{ name: 'chat', description: 'Messages', uses: ['tools'] }];
    const manifest = { version: '0.4', pushEvents: true, channels: true, featureSets };
    const handlers = { 'featureSets/update': undefined, 'channels/list': undefined };
    const peer = await startPeer({ transport, manifest, handlers });
    const answers = {};
    peer.handlers.initialize = (_, id) => {
      const introduction = { id, result: peer.introduction };
      answers.registered = peer.request('channels/register', { channels: [channel('1')] }, [introduction]);
      return never();
    };
    const { w, say, push, posts, errors } = await rig(['Hello', {}], { peer });
    expect(await answers.registered).toEqual({ results: [{ id: 'hub:1', accepted: true }] });
    await say('no tags here', { tags: undefined });
    await w.idle();
    expect(await push('a heartbeat')).toEqual({ accepted: true });
    await w.idle();
    expect(posts()).toEqual(['hub:1: Hello']);
    expect(peer.got('channels/outgoing/complete')).toEqual([]);
    expect(errors()).toEqual([]);
  });

  test('bad messages get their errors, and the connection goes on', async () => {
    const { peer, push } = await rig([{}], { peer: { transport }, options: { maxMessageBytes: 4096 } });
    peer.send('{not json');
    expect((await push('x'.repeat(5000))).error.code).toBe(-32600);
    expect(peer.strays).toMatchObject([{ id: null, error: { code: -32700 } }]);
    for (const method of ['scope/elevate', 'state/update', 'channels/acknowledge', 'sampling/createMessage'])
      expect((await peer.request(method)).error.code).toBe(-32601);
    expect((await push('', { payload: 5 })).error).toMatchObject({
      code: -32602,
      data: { field: 'payload' },
    });
    expect(await push('fine')).toEqual({ accepted: true });
  });
});

test('with no grants a server is told so, gets nothing, and can do nothing', async () => {
  const { w, peer, errors } = await rig(['Hi'], { peer: { tools: ['look'] }, options: { grants: [] } });
  expect(peer.got('featureSets/update')).toMatchObject([{ effectiveCapabilities: [], enabled: [] }]);
  const needs = {
    'push/event': 'pushEvents',
    'channels/register': 'channels.register',
    'channels/changed': 'channels.register',
    'channels/list': 'channels.register',
    'channels/incoming': 'channels.incoming',
    'inference/request': 'inferenceRequest',
    'model/info': 'modelInfo',
  };
  for (const [method, capability] of Object.entries(needs))
    expect((await peer.request(method)).error).toMatchObject({ code: -32002, data: { capability } });
  await w.ask('hello');
  await peer.sync();
  expect(toolsOf(w.requests[0])).toEqual([]);
  expect(peer.received).toHaveLength(3);
  expect(errors()).toContainEqual(
    expect.stringMatching(/"chat" is off: it uses pushEvents. Add that to grants/),
  );
  expect(errors()).toContainEqual(expect.stringMatching(/model\/info was refused.*modelInfo/));
});

test('a feature set must be declared, valid, chosen, and honest about what it uses', async () => {
  const featureSets = {
    ...MANIFEST.featureSets,
    odd: { uses: ['pushEvents', 'telepathy'] },
    empty: { uses: [] },
    quiet: { uses: ['tools'] },
  };
  const { push } = await rig([], {
    peer: { manifest: { ...MANIFEST, featureSets } },
    options: { featureSets: { disable: ['do*'] } },
  });
  const codes = {};
  for (const featureSet of ['nowhere', 'docs', 'odd', 'empty', 'quiet'])
    codes[featureSet] = (await push('hi', { featureSet })).error.code;
  expect(codes).toEqual({ nowhere: -32003, docs: -32001, odd: -32001, empty: -32001, quiet: -32002 });
});

test('a loss takes effect before the receipt, and a gain only after it', async () => {
  const { peer, server, push } = await rig([]);
  const receipt = new Latch();
  peer.handlers['featureSets/update'] = () => receipt.wait().then(() => ({ accepted: true }));
  const changing = server.setPermissions({ grants: ['modelInfo'] });
  await receipt.reached;
  expect((await push('hi')).error.code).toBe(-32002);
  expect((await peer.request('model/info')).error.code).toBe(-32002);
  receipt.release();
  await changing;
  expect(await peer.request('model/info')).toMatchObject({ contextWindow: 100_000 });
});

test('tools follow their grant, even in the middle of a turn', async () => {
  const hold = new Latch();
  const { w, peer, server } = await rig([call('hub__look', {}, { hold }), 'One', 'Two', 'Three'], {
    peer: { tools: ['look'] },
  });
  const asked = w.ask('first');
  await hold.reached;
  await server.setPermissions({ grants: [] });
  hold.release();
  await asked;
  await w.ask('second');
  await server.setPermissions({ grants: ['tools'] });
  await w.ask('third');
  expect(peer.got('tools/call')).toEqual([]);
  expect(w.requests[1].results).toMatchObject([{ isError: true }]);
  expect([0, 2, 3].map((at) => toolsOf(w.requests[at]))).toEqual([['hub__look'], [], ['hub__look']]);
});

test('a server that refuses its grant gains nothing by it, and keeps only its tools', async () => {
  const refusal = {
    accepted: false,
    fallback: 'mcp-only',
    missingCapabilities: ['modelInfo'],
    reason: 'more',
  };
  const { w, peer, push, errors } = await rig(['Hi'], {
    peer: { tools: ['look'], handlers: { 'featureSets/update': () => refusal } },
  });
  expect((await push('hi')).error.code).toBe(-32002);
  expect((await peer.request('model/info')).error.code).toBe(-32002);
  await w.ask('hello');
  expect(toolsOf(w.requests[0])).toEqual(['hub__look']);
  expect(errors()[0]).toContain('refused its grant, saying "more"');
});

test.each([
  ['asks to be closed', () => ({ accepted: false, fallback: 'close' })],
  ['gives no receipt', () => Promise.reject(fault(-32601))],
])('a server that %s is down', async (_, update) => {
  const { errors } = await rig([], { peer: { handlers: { 'featureSets/update': update } } });
  expect(errors()).toEqual([expect.stringContaining('is down')]);
});

test('a plain MCP server gives its tools, and the host is told', async () => {
  const { w, peer, errors } = await rig(['Hi'], { peer: { manifest: null, tools: ['look'] } });
  await w.ask('hello');
  expect(toolsOf(w.requests[0])).toEqual(['hub__look']);
  expect(peer.got('featureSets/update')).toEqual([]);
  expect(errors()).toEqual([expect.stringContaining('does not speak MCPL')]);
});

describe('a changed manifest', () => {
  test('is fetched and applied, with one receipt for the host, and grants nothing by itself', async () => {
    const receipts = [];
    const { peer, push, until } = await rig([], {
      peer: { manifest: { ...MANIFEST, modelInfo: false } },
      options: { onManifestChange: (impacts) => receipts.push(impacts) },
    });
    peer.manifest = { ...MANIFEST, channels: { register: true }, featureSets: { chat: { uses: 'broken' } } };
    peer.notify('mcpl/manifestChanged', { revision: 'r2', domains: ['capabilities'] });
    await until(() => receipts.length > 0);
    expect(receipts).toEqual([
      expect.arrayContaining([
        { impact: 'capability-revoked', name: 'channels.incoming', disposition: 'applied' },
        { impact: 'capability-expansion-pending', name: 'modelInfo', disposition: 'decision-needed' },
        { impact: 'feature-degraded', name: 'chat', disposition: 'applied' },
      ]),
    ]);
    expect((await peer.request('channels/incoming', { messages: [message('hi')] })).error.code).toBe(-32002);
    expect((await peer.request('model/info')).error.code).toBe(-32002);
    expect((await push('hi')).error.code).toBe(-32001);
  });

  test('is fetched once a second at most, and rubbish leaves the earlier one standing', async () => {
    const { w, peer, push, errors, until } = await rig([{}]);
    peer.manifest = 'rubbish';
    for (let count = 0; count < 100; count++) peer.notify('mcpl/manifestChanged');
    await until(() => errors().length > 0);
    await peer.sync();
    expect(peer.got('mcpl/manifest')).toHaveLength(1);
    expect(await push('hi')).toEqual({ accepted: true });
    await w.clock.advance(1000);
    await peer.sync();
    expect(peer.got('mcpl/manifest')).toHaveLength(2);
  });
});

describe('options', () => {
  const create = (options) => () =>
    mcplServer({ id: 'hub', url: 'ws://127.0.0.1:1', grants: GRANTS, ...options });

  test.each([
    [undefined, /grants: list what the server may do/],
    [['channels'], /"channels" grants nothing.*channels\.register/],
    [['contextHooks.*'], /grants nothing.*contextHooks\.beforeInference\.observe/],
    [['pushevents'], /grants nothing.*pushEvents/],
    [[{ capability: 'pushEvents', channels: ['a'] }], /cannot be narrowed/],
    [[{ capability: 'channels.*', channels: [] }], /grants\[0\]/],
    [['channels.incoming'], /without channels\.register/],
    [['inferenceRequest.streaming'], /needs inferenceRequest/],
    [['*'], /needs a budget/],
  ])('the grants %j are refused with the cure', (grants, cure) => {
    expect(create({ grants })).toThrow(cure);
  });

  test.each([
    'mcpl:///x',
    'mcpl://u:secret@h/x',
    'mcpl://h/x#frag',
    'mcpl://h/a/../b',
    'mcpl://h/a/%2e%2E/b',
    'mcpl://h/a/./b',
    'mcpl://h:99999/x',
    'https://h/x',
  ])('the address %s is refused', (url) => {
    expect(create({ url })).toThrow(/url: /);
    expect(create({ url })).not.toThrow(/secret/);
  });

  test('mcpl:// never connects in plain text, even on loopback', async () => {
    const peer = await startPeer();
    const { errors } = await rig([], { peer, options: { url: peer.endpoint.url.replace('ws:', 'MCPL:') } });
    expect(errors()).toEqual([expect.stringMatching(/is down.*(SSL|TLS|EPROTO)/s)]);
    expect(peer.received).toEqual([]);
  });
});
