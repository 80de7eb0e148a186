import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { node } from '../examples/host.js';
import { mockProvider } from '../membrane/mock/index.js';
import { installTarball } from './installed.js';

vi.setConfig({ testTimeout: 60_000, hookTimeout: 240_000 });

let user: Awaited<ReturnType<typeof installTarball>>;
let cwd: string;

beforeAll(async () => {
  user = await installTarball();
  return user.remove;
});

beforeEach(() => {
  cwd = mkdtempSync(join(user.folder, 'my host #'));
});

const write = (name, text) => writeFileSync(join(cwd, name), text);
const read = (name) => readFileSync(join(cwd, name), 'utf8');

/** The installed command. Its stdin ends after `input`, unless that is `null`. */
function earshot(args, { input = '', env = {}, from = cwd } = {}) {
  const run = node([user.command, ...args], from, env);
  onTestFinished(() => void run.child.kill('SIGKILL'));
  if (input !== null) run.child.stdin.end(input);
  return run;
}

/** A config whose model plays `script`, with the source `more` among its options. */
const configure = (script, more = '') =>
  write(
    'earshot.config.mjs',
    `import { MockMembrane } from 'earshot/testing';
    const server = (id, hasChannels) => ({ id, hasChannels, start: () => console.error('started', id), publish() {} });
    export default {
      storePath: './data',
      membrane: new MockMembrane(${script}),
      agents: [{ name: 'ada', systemPrompt: 'Hi.' }, { name: 'bob', systemPrompt: 'Hi.' }],
      ${more}
    };`,
  );

function expectRefusal(ended, code, why) {
  expect(ended).toMatchObject({ code, stdout: '', stderr: expect.stringMatching(why) });
  expect(ended.stderr).not.toMatch(/^\s+at /m);
}

describe('the command line', () => {
  test.each(['init', 'run', 'chat'])('%s has help and a version, and does nothing else', async (name) => {
    expect((await earshot([name, '--help']).exited).stdout).toMatch(`Usage: earshot ${name}`);
    expect((await earshot([name, '--version']).exited).stdout).toBe(`${user.manifest.version}\n`);
    expect(readdirSync(cwd)).toEqual([]);
  });

  test.each([
    ['init a b', /one folder/],
    ['run a b', /one config/],
    ['run --port 65536', /0 to 65535/],
    ['run --port 80 --no-inspector', /does not go with/],
    ['chat ada hello', /come from stdin/],
  ])('"%s" is wrong', async (line, why) => {
    expectRefusal(await earshot(line.split(' ')).exited, 2, why);
  });
});

describe('init', () => {
  test('and run give an agent and its inspector, on a stand-in that says what to install', async () => {
    await earshot(['init']).exited;
    const host = earshot(['run'], { input: 'Hello\n' });
    const [, url] = await host.printed(/Inspector: (\S+)\n/);
    await host.printed(/helper> \[stand-in model\].*npm install @ai-sdk\/anthropic.*ANTHROPIC_API_KEY/);

    expect(await (await fetch(url)).text()).toMatch(/<!doctype html/i);
    host.child.kill('SIGINT');
    expect(await host.exited).toMatchObject({ code: 0, stderr: expect.stringMatching(/^Using a stand-in/) });
  });

  test('makes the folder, and leaves what is there as it is', async () => {
    const first = JSON.parse((await earshot(['init', 'a/b', '--json']).exited).stdout);
    expect(first.written).toEqual(['earshot.config.mts', '.env.example', '.gitignore', 'package.json']);
    expect(JSON.parse(read('a/b/package.json')).scripts.start).toBe('earshot run');

    for (const name of first.written) write(`a/b/${name}`, 'mine');
    const { code, stdout } = await earshot(['init', 'a/b']).exited;
    expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringContaining('lists .env and data/') });
    expect(first.written.map((name) => read(`a/b/${name}`))).toEqual(Array(4).fill('mine'));
  });

  test('names no command that would fetch a package of the same name', async () => {
    const { stdout } = await earshot(['init']).exited;
    expect(stdout.match(/npx \S+/g)).toEqual(['npx --no', 'npx --no']);
  });

  test('adds no second config', async () => {
    write('earshot.config.js', '');
    await earshot(['init']).exited;
    expect(readdirSync(cwd).sort()).toEqual([
      '.env.example',
      '.gitignore',
      'earshot.config.js',
      'package.json',
    ]);
  });

  test('refuses a file for the folder', async () => {
    write('file', '');
    expectRefusal(await earshot(['init', 'file']).exited, 1, /could not be written to the folder/);
  });

  test.each([
    ['anthropic', 'ANTHROPIC', '/v1/messages'],
    ['openai', 'OPENAI', '/v1/responses'],
    ['openai-compatible', 'EARSHOT', '/v1/chat/completions'],
  ])('asks for @ai-sdk/%s until it is installed, and then uses it', async (name, prefix, path) => {
    const mock = await mockProvider([{ calls: [{ name: 'free_memory' }] }, { text: 'Plenty.' }]);
    onTestFinished(() => mock.close());
    write('package.json', '{ "type": "commonjs" }');
    await earshot(['init']).exited;
    const filled = `${prefix}_BASE_URL=${mock.baseURL}\n${prefix}_API_KEY=${mock.apiKey}\nEARSHOT_MODEL=chosen`;
    write('.env', read('.env.example') + filled);
    const chat = () => earshot(['chat'], { input: 'Memory?' }).exited;

    expect((await chat()).stdout).toContain(`missing. Run "npm install @ai-sdk/${name}".`);
    onTestFinished(user.add(`@ai-sdk/${name}`));
    expect(await chat()).toEqual({ code: 0, stdout: 'Plenty.\n', stderr: '-- Calling free_memory.\n' });
    expect(mock.requests[0]).toMatchObject({ path, body: { model: 'chosen' } });
  });
});

describe('a config', () => {
  test.each(['ts', 'js', 'mjs'])(
    'in a .%s file can be a function, and has its folder and .env',
    async (type) => {
      write('package.json', '{ "type": "module" }');
      write('.env', '\uFEFFFIRST=one\rSECOND="two"\r\nTHIRD=file\r\n');
      write(
        `host.${type}`,
        `\uFEFFconst name${type === 'ts' ? ': string' : ''} = [process.env.FIRST, process.env.SECOND, process.env.THIRD].join();\r
      export default async () => ({
        storePath: 'kept', membrane: { stream() {} }, agents: [{ name, systemPrompt: '' }],
        onStart: (_, { stop }) => stop(),
      });`,
      );
      const args = ['run', join(cwd, `host.${type}`), '--json', '--no-inspector'];
      const host = earshot(args, { from: user.folder, env: { THIRD: 'shell' } });
      const { code, stdout } = await host.exited;

      expect(code).toBe(0);
      expect(JSON.parse(stdout)).toEqual({ agents: ['one,two,shell'], pid: host.child.pid, inspector: null });
      expect(existsSync(join(cwd, 'kept'))).toBe(true);
    },
  );

  test.each([
    ['export const a = 1;', /default export must be the options/],
    ['\nexport default { a: };', /config\.mts could not be loaded \(line 2\): Expression expected/],
    ['export default () => {\n\nthrow new Error("No token.") }', /\(line 3\): No token\./],
    ['import "absent";', /Cannot find package 'absent'/],
    ['export default { storePath: "data", agents: [] };', /an option is wrong: agents/],
    ['export default { onStart: 1 };', /onStart: expected a function/],
  ])('%j is refused with its cause', async (source, why) => {
    write('earshot.config.mts', source);
    expectRefusal(await earshot(['run']).exited, 1, why);
  });

  test('is refused if its .env is UTF-16, as Windows PowerShell writes it', async () => {
    configure('[]');
    write('.env', Buffer.from('\uFEFFOPENAI_API_KEY=key\r\n', 'utf16le'));
    expectRefusal(await earshot(['chat']).exited, 1, /\.env.*UTF-8/);
  });

  test('must be there, and be the only one', async () => {
    mkdirSync(join(cwd, '.env'));
    expectRefusal(await earshot(['run']).exited, 1, /Run "earshot init"/);
    expectRefusal(await earshot(['run', 'typo.ts']).exited, 1, /no config at .*typo\.ts/);
    configure('[]');
    expect(await earshot(['chat']).exited).toEqual({ code: 0, stdout: '', stderr: '' });
    write('earshot.config.ts', '');
    expectRefusal(await earshot(['run']).exited, 1, /several configs/);
  });
});

describe('run', () => {
  test.each(['SIGINT', 'SIGTERM'])('stays up with nothing to do, and stops in order on %s', async (name) => {
    configure(
      `[{ text: 'Awake.' }]`,
      `modules: [{ name: 'm', stop: () => console.log('module') }],
      async onStart(framework, { signal }) {
        signal.onabort = () => console.log('signal');
        const { text } = await framework.ask('ada', 'Hi');
        // This fires only if something else keeps the process alive.
        setTimeout(() => console.log(text), 100).unref();
      },
      onStop() { console.log('onStop'); setInterval(() => {}, 1000); }`,
    );
    const host = earshot(['run', '--no-inspector']);
    await host.printed(/Awake/);
    host.child.kill(name);
    expect(await host.exited).toMatchObject({
      code: 0,
      stdout: 'Running ada, bob. Ctrl-C stops it.\nAwake.\nsignal\nmodule\nonStop\n',
    });
  });

  test('is ended by a second signal when its stop hangs', async () => {
    configure(
      '[]',
      `onStop: () => new Promise(() => { console.log('hanging'); setInterval(() => {}, 1000); })`,
    );
    const host = earshot(['run', '--no-inspector']);
    await host.printed(/Running/);
    host.child.kill('SIGTERM');
    await host.printed(/hanging/);
    // One that follows at once is taken for the same Ctrl-C.
    const again = setInterval(() => host.child.kill('SIGINT'), 50);
    await host.exited.finally(() => clearInterval(again));
    expect(host.child.signalCode).toBe('SIGINT');
  });

  test('stops while a server is still starting', async () => {
    const start = `() => new Promise(() => console.log('connecting'))`;
    configure(
      '[]',
      `servers: [{ id: 's', start: ${start}, publish() {} }], limits: { serverStartMs: 600_000 }`,
    );
    const host = earshot(['run']);
    await host.printed(/connecting/);
    host.child.kill('SIGTERM');
    expect(await host.exited).toMatchObject({ code: 0, stdout: 'connecting\n' });
  });

  test('stops with an error if onStart throws', async () => {
    configure('[]', `onStart() { throw new Error('No port.'); }, onStop: () => console.log('onStop')`);
    expect(await earshot(['run']).exited).toEqual({
      code: 1,
      stdout: expect.stringMatching(/onStop\n$/),
      stderr: 'earshot run: The host stopped, because onStart threw: No port.\n',
    });
  });

  test('refuses a port in use before any server starts, and takes it once it is free', async () => {
    configure('[]', `servers: [server('chat')]`);
    const other = createServer().listen(0, '127.0.0.1');
    await once(other, 'listening');
    const port = String(other.address().port);
    const refused = await earshot(['run', '--port', port]).exited;
    await once(other.close(), 'close');

    expectRefusal(refused, 1, /EADDRINUSE/);
    expect(refused.stderr).not.toContain('started chat');
    await earshot(['run', '--port', port]).printed(new RegExp(`Inspector: http://127.0.0.1:${port}/`));
  });
});

describe('chat', () => {
  test('answers each line of a pipe, and lets no text command the terminal', async () => {
    configure(`[{ text: 'One.' }, { text: 'Two\\x1b[2J.' }]`);
    expect(await earshot(['chat'], { input: '\uFEFFa\r\n\r\nb' }).exited).toEqual({
      code: 0,
      stdout: 'One.\nTwo\\u001b[2J.\n',
      stderr: '',
    });
  });

  test('keeps a history for each agent and conversation', async () => {
    const stream = `async *stream({ agent, messages }) {
      yield { type: 'text', text: agent + messages.filter(({ role }) => role === 'assistant').length };
      yield { type: 'finish', reason: 'stop' };
    }`;
    configure('[]', `membrane: { ${stream} }`);
    const said = [];
    for (const args of [[], ['ada'], ['bob'], ['--conversation', 'other']])
      said.push((await earshot(['chat', ...args], { input: 'Hi' }).exited).stdout);
    expect(said).toEqual(['ada0\n', 'ada1\n', 'bob0\n', 'ada0\n']);
  });

  test('prints an answer before it is complete, and a signal cuts it', async () => {
    configure(
      '[]',
      `membrane: { async *stream() { yield { type: 'text', text: 'So far' }; await new Promise(() => {}); } }`,
    );
    const chat = earshot(['chat'], { input: null });
    chat.child.stdin.write('Hi\nAnd more\n');
    await chat.printed(/So far/);
    chat.child.kill('SIGINT');
    expect(await chat.exited).toMatchObject({ code: 130, stdout: 'So far\n' });
  });

  test('ends when the reader of its output has gone, however much input waits', async () => {
    const stream = `async *stream() { console.error('asked'); yield { type: 'text', text: 'Yes.' }; yield { type: 'finish', reason: 'stop' }; }`;
    configure('[]', `membrane: { ${stream} }`);
    const chat = earshot(['chat'], { input: 'a\n'.repeat(1000) });
    chat.child.stdout.destroy();
    const { code, stderr } = await chat.exited;
    expect(code).toBe(130);
    expect(stderr.match(/asked/g)).toHaveLength(1);
  });

  test('prints events with --json', async () => {
    configure(`[{ text: 'One.' }]`);
    const { stdout } = await earshot(['chat', '--json'], { input: 'a' }).exited;
    const events = stdout.trim().split('\n').map(JSON.parse);
    expect([events[0].type, events.at(-1)]).toEqual(['delta', { type: 'done', text: 'One.' }]);
  });

  test('stops a pipe at the first answer that fails, and says why once', async () => {
    configure('[]', `membrane: { stream() { throw new Error('No credit.'); } }`);
    const ended = await earshot(['chat'], { input: 'a\nb\n' }).exited;
    expectRefusal(ended, 1, /^earshot chat: .*No credit/m);
    expect(ended.stderr.match(/No credit/g)).toHaveLength(1);
  });

  test("shows the provider's reason for a request that it rejected", async () => {
    const mock = await mockProvider([{ error: { status: 400, message: 'This model takes no tools' } }]);
    onTestFinished(() => mock.close());
    onTestFinished(user.add('@ai-sdk/openai-compatible'));
    await earshot(['init']).exited;
    const env = { EARSHOT_BASE_URL: mock.baseURL, EARSHOT_API_KEY: mock.apiKey, EARSHOT_MODEL: 'small' };
    expectRefusal(await earshot(['chat'], { input: 'Hi', env }).exited, 1, /This model takes no tools/);
  });

  test('starts channel servers only when asked, and never calls onStart', async () => {
    configure(
      '[]',
      `servers: [server('chat'), server('tools', false)], onStart: () => console.error('onStart')`,
    );
    expect((await earshot(['chat']).exited).stderr).toBe('started tools\n');
    expect((await earshot(['chat', '--servers']).exited).stderr).toBe('started chat\nstarted tools\n');
  });

  test('leaves what waits for a channel to the host that has its server', async () => {
    const host = (publish) =>
      configure(
        `[], { fallback: 'Here.' }`,
        `servers: [{ id: 'chat', publish: ${publish}, async start(port) {
          port.register([{ id: 'room', label: 'room' }]);
          await port.incoming({ channelId: 'room', messageId: '1', author: { id: 'u', name: 'u' }, content: 'Hi' });
        } }], agents: [{ name: 'ada', systemPrompt: 'Hi.' }]`,
      );
    host(`() => (console.log('busy'), { delivered: false, retryAfterMs: 500 })`);
    const first = earshot(['run', '--no-inspector']);
    await first.printed(/busy/);
    first.child.kill('SIGTERM');
    await first.exited;

    const chat = earshot(['chat'], { input: null });
    // Each answer takes a commit or more, and they go on until the post has come due.
    for (const due = Date.now() + 500; Date.now() < due;) {
      chat.child.stdin.write('a\n');
      await once(chat.child.stdout, 'data');
    }
    chat.child.stdin.end();
    expect(await chat.exited).toMatchObject({ code: 0, stderr: '' });

    host(`({ text }) => (console.log('posted', text), { delivered: true })`);
    await earshot(['run', '--no-inspector']).printed(/posted Here/);
  });

  test('names the agents when given another', async () => {
    configure('[]');
    expectRefusal(await earshot(['chat', 'eve']).exited, 1, /eve.*ada.*bob/);
  });

  test('says that a running host owns the store, and talks beside it with --scratch', async () => {
    configure(`[{ text: 'Beside.' }]`);
    await earshot(['run', '--no-inspector']).printed(/Running/);

    expectRefusal(await earshot(['chat']).exited, 1, /A running host owns the store in .*data.*--scratch/);
    expectRefusal(await earshot(['run']).exited, 1, /A running host owns the store/);
    expect(await earshot(['chat', '--scratch'], { input: 'a' }).exited).toMatchObject({
      stdout: 'Beside.\n',
    });
  });
});
