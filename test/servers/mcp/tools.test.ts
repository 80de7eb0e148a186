import { once } from 'node:events';
import { mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { mcpServer } from 'earshot/mcpl';
import * as fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import manifest from '../../../package.json';
import { Connection } from '../../../src/servers/mcp/connection.js';
import { initialize } from '../../../src/servers/mcp/initialize.js';
import { toolName } from '../../../src/servers/mcp/listed-tool.js';
import { ServerTools } from '../../../src/servers/mcp/tools.js';
import { call, world } from '../../harness.js';
import { eventually, program, remote, worldWith } from './rig.js';
import { listed, TOOLS } from './sdk-server.mjs';

const reference = (name, ...args) =>
  program(`../../../node_modules/@modelcontextprotocol/server-${name}/dist/index.js`, ...args);

const endpoints = {
  stdio: async () => program('sdk-server.mjs'),
  'HTTP with streams': async () => (await remote()).http,
  'HTTP with JSON': async () => (await remote({ json: true })).http,
  WebSocket: async () => (await remote()).ws,
};

test.each(Object.keys(endpoints))(
  'over %s, every page is offered, and a failed call costs only itself',
  async (kind) => {
    const script = [
      call('s__refuse'),
      call('s__large', { length: 5000 }),
      call('s__echo', { text: 'héllo\n🙂' }),
    ];
    const w = await worldWith({ ...(await endpoints[kind]()), maxMessageBytes: 4096 }, script);

    expect(await w.names()).toEqual(TOOLS.map((name) => `s__${name}`));
    expect(
      w.requests.flatMap(({ results }) => results).map(({ isError, content }) => [isError, content[0].text]),
    ).toEqual([
      [true, expect.stringContaining('Not today (error -32042)')],
      [true, expect.stringMatching(/answer was skipped.*4096/)],
      [false, 'héllo\n🙂'],
    ]);
    expect(w.errors()).toEqual([expect.stringContaining('skipped')]);
  },
);

test('a changed list reaches the model', async () => {
  const w = await worldWith((await remote()).http);
  await w.call('grow', { name: 'fresh' });

  await eventually(async () => expect(await w.names()).toContain('s__fresh'));
  expect(await w.text('fresh')).toBe('ran fresh');
});

test('content that a model can take is shown, and the rest is named', async () => {
  const w = await worldWith((await remote()).http);
  const data = btoa('bytes');
  const { content } = await w.call('give', {
    content: [
      { type: 'image', mimeType: 'image/png', data },
      { type: 'image', mimeType: 'image/svg+xml', data },
      { type: 'audio', mimeType: 'audio/wav', data },
      { type: 'text', text: '' },
      { type: 'resource', resource: { uri: 'a:b', mimeType: 'application/pdf', blob: data } },
      { type: 'resource', resource: { uri: 'a:c', text: 'words' } },
      { type: 'resource_link', uri: 'a:d', name: 'notes' },
    ],
  });

  expect(content.map((block) => block.text ?? block)).toEqual([
    { type: 'image', mediaType: 'image/png', data },
    expect.stringContaining('"image/svg+xml" cannot be shown'),
    expect.stringContaining('"audio/wav" cannot be shown'),
    { type: 'file', mediaType: 'application/pdf', data },
    '[Resource: a:c]\nwords',
    '[Link: a:d | notes]',
  ]);
  expect(await w.text('give', { content: [], structuredContent: { n: 1 } })).toBe('{"n":1}');
  expect(await w.text('give', { content: [] })).toBe('Done, with no output.');
  expect(
    await w.call('give', { content: [{ type: 'text', text: 'No such row' }], isError: true }),
  ).toMatchObject({
    isError: true,
    content: [{ text: 's__give failed: No such row' }],
  });
});

test('any two tools get portable names that differ', async () => {
  const part = fc.oneof(
    fc.string({ unit: fc.constantFrom(...'a_-.1é'), minLength: 1 }),
    fc.constant('long'.repeat(20)),
  );
  const property = fc.property(part, part, part, (a, b, c) => {
    const pairs = ['', '_', '__'].flatMap((joint) => [
      [a + joint + b, c],
      [a, b + joint + c],
      [a + joint, b],
      [a, joint + b],
    ]);
    const names = pairs.map((pair) => toolName(...pair));
    for (const name of names) expect(name).toMatch(/^[a-zA-Z_][\w-]{0,63}$/);
    expect(new Set(names).size).toBe(new Set(pairs.map(String)).size);
  });
  await fc.assert(property, { seed: 4, numRuns: 300 });
});

test('a renamed tool is called by its own name, and a malformed one costs only itself', async () => {
  const tools = [listed('files/read.all'), { name: 'broken' }, listed('ok'), listed('ok')];
  const w = await worldWith((await remote({ tools })).http);
  const names = await w.names();

  expect(names.toSorted()).toEqual(['s__ok', expect.stringMatching(/^s_files_read_all_\w{10}$/)]);
  const result = await w.framework.executeToolCall('helper', names.toSorted()[1]);
  expect(result.content[0].text).toBe('ran files/read.all');
  expect(w.errors()).toEqual([expect.stringMatching(/tool 2 is malformed.*"ok" is listed twice/)]);
});

test('only picked tools are offered or run, and a misspelt pick is reported', async () => {
  const { http } = await remote();
  const w = await worldWith({ ...http, tools: ['echo', 'ehco'] });
  const byRule = await worldWith({ ...http, tools: ({ name }) => name.startsWith('g') });

  expect(await w.names()).toEqual(['s__echo']);
  expect((await w.call('large', { length: 1 })).isError).toBe(true);
  expect(w.errors()).toEqual([expect.stringContaining('no tool "ehco"')]);
  expect(await byRule.names()).toEqual(['s__give', 's__grow']);
});

test.each([
  [undefined, 'is not run again'],
  ['hinted', 'is run again'],
  [['hang'], 'is run again'],
])('with idempotent: %j, a hinted call that a crash cut %s', async (idempotent) => {
  const server = await remote({ tools: [listed('hang', { annotations: { idempotentHint: true } })] });
  const w = await worldWith({ ...server.ws, idempotent }, [call('s__hang')]);
  const called = once(server.events, 'call');
  w.ask('Go.').catch(() => {});
  await called;
  const again = once(server.events, 'call').then(() => 'ran');
  await w.crash();

  expect(await Promise.race([again, w.idle().then(() => w.requests[1]?.addedText)])).toContain(
    idempotent ? 'ran' : 'may have taken effect',
  );
});

test.each([
  [{ id: 's' }, 'command'],
  [{ id: 's', url: 'ftp://127.0.0.1' }, 'http, https, ws or wss'],
  [{ id: 's', url: 'http://ada:pw@127.0.0.1' }, 'credentials in headers'],
  [{ id: 's', url: 'http://127.0.0.1', headers: { a: 'b\r\nc: d' } }, 'one line'],
  [{ id: 's', url: 'http://127.0.0.1', command: 'x' }, '"command"'],
])('the options %j are refused', (options, reason) => {
  expect(() => mcpServer(options)).toThrow(reason);
});

test('the reference server "everything" gives text, images, structured content and errors', async () => {
  const w = await worldWith(reference('everything', 'stdio'), [
    call('s__get-sum', { a: 2, b: 3 }),
    call('s__get-tiny-image'),
  ]);
  await w.ask('Go.');

  expect(w.requests[1].addedText).toContain('is 5');
  expect(w.requests[2].addedText).toContain('[image/png]');
  expect(JSON.parse(await w.text('get-structured-content', { location: 'Chicago' }))).toHaveProperty(
    'temperature',
  );
  expect((await w.call('get-sum', { a: 'two' })).isError).toBe(true);
  expect(w.errors()).toEqual([]);
});

test('the reference server "filesystem" reads a file, and says when there is none', async () => {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'earshot-mcp-')));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, 'note.txt'), 'Buy milk.');
  const read = (file) => call('s__read_text_file', { path: join(folder, file) });
  const w = await worldWith(reference('filesystem', folder), [read('note.txt'), read('none.txt')]);
  await w.ask('Go.');

  expect(w.requests[1].results).toMatchObject([{ isError: false, content: [{ text: 'Buy milk.' }] }]);
  expect(w.requests[2].results).toMatchObject([
    { isError: true, content: [{ text: expect.stringContaining('ENOENT') }] },
  ]);
  expect(w.errors()).toEqual([]);
});

test('a schema that providers would refuse has its alternatives moved to the description', async () => {
  const inputSchema = { type: 'object', anyOf: [{ required: ['a'] }, { required: ['b'] }] };
  const w = await worldWith((await remote({ tools: [listed('either', { inputSchema })] })).http);
  const either = (await w.tools()).find(({ name }) => name === 's__either');

  expect(either.inputSchema).toEqual({ type: 'object', properties: {} });
  expect(either.description).toContain(JSON.stringify(inputSchema.anyOf));
});

test('an image of several megabytes arrives whole', async () => {
  const w = await worldWith((await remote()).ws);
  const data = Buffer.alloc(9_000_000, 7).toString('base64');
  const { content } = await w.call('give', { content: [{ type: 'image', mimeType: 'image/png', data }] });

  expect(content.map((block) => block.text ?? block.data === data)).toEqual([true]);
});

test('the host names itself as its package does', async () => {
  const server = await remote();
  const client = once(server.events, 'client');
  await worldWith(server.ws);

  expect(await client).toEqual([{ name: manifest.name, version: manifest.version }]);
});

test("a tool declared to send is asked for its channel with the server's own result", async () => {
  const { ws: endpoint } = await remote();
  const results = [];
  const sends = { text: () => 'Hi.', channel: (_, result) => void results.push(result) };
  let connection: Connection;
  async function start(port) {
    const handshake = async (rpc) => tools.follow(rpc, (await initialize(rpc)).capabilities);
    connection = new Connection(port, { id: 's', endpoint, handshake });
    const tools = new ServerTools(port, connection, { id: 's', sends: () => sends });
    await connection.start();
  }
  const result = { content: [], structuredContent: { channel: 'general' } };
  const w = await world([call('s__give', result), 'Done.'], {
    servers: [{ id: 's', start, stop: () => connection.stop(), publish() {} }],
  });
  await w.ask('Go.');

  expect(results).toEqual([result]);
});
