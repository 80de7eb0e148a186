import { randomUUID } from 'node:crypto';
import { appendFileSync, mkdtempSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { mockProvider } from '../membrane/mock/index.js';
import { bin, createHost, node } from './host.js';

vi.setConfig({ testTimeout: 120_000, hookTimeout: 240_000 });

let host: string;
let cwd: string;

beforeAll(async () => {
  const { folder, remove } = await createHost();
  host = folder;
  return remove;
});

beforeEach(() => {
  cwd = mkdtempSync(join(host, 'run-'));
});

function launch(args, env?) {
  const run = node(args, cwd, env);
  onTestFinished(() => void run.child.kill('SIGKILL'));
  return run;
}

const example = (name, env?) => launch([`../examples/${name}.ts`], env);

const start = (env) => example('start', env);

function pipe(input, env) {
  const { child, exited } = start(env);
  child.stdin.end(input);
  return exited;
}

async function provider(script) {
  const mock = await mockProvider(script);
  onTestFinished(async () => {
    await mock.close();
    expect(mock.rejections).toEqual([]);
  });
  return { ...mock, sent: () => JSON.stringify(mock.requests.at(-1).body) };
}

const anthropic = ({ baseURL, apiKey }) => ({ ANTHROPIC_BASE_URL: baseURL, ANTHROPIC_API_KEY: apiKey });
const openai = ({ baseURL, apiKey }) => ({ OPENAI_BASE_URL: baseURL, OPENAI_API_KEY: apiKey });
const compatible = ({ baseURL, apiKey }) => ({
  EARSHOT_BASE_URL: baseURL,
  EARSHOT_API_KEY: apiKey,
  EARSHOT_MODEL: 'local',
});

describe('the built package', () => {
  test("runs the README's first example, which remembers its last run", async () => {
    const mock = await provider([{ calls: [{ name: 'free_memory' }] }, { text: 'Plenty.' }, { text: 'No.' }]);
    const run = () => launch(['../agent.mjs'], anthropic(mock)).exited;

    expect(await run()).toEqual({ code: 0, stdout: 'Plenty.\n', stderr: '' });
    expect(mock.sent()).toMatch(/tool_result.*"\d{6,}"/);
    expect(await run()).toEqual({ code: 0, stdout: 'No.\n', stderr: '' });
    expect(mock.sent()).toContain('Plenty.');
  });

  test('has types that every example passes', async () => {
    expect(await launch([bin('tsc'), '--project', '../examples']).exited).toMatchObject({
      code: 0,
      stdout: '',
    });
  });

  test("has types that the README's first example passes", async () => {
    const flags = '--noEmit --strict --allowJs --checkJs --skipLibCheck --module nodenext --types node';
    const { exited } = launch([bin('tsc'), ...flags.split(' '), '../agent.mjs']);
    expect(await exited).toMatchObject({ code: 0, stdout: '' });
  });

  test('loads SQLite only when a store opens', async () => {
    const script = `
      import { createRequire } from 'node:module';
      import { sqliteStore } from 'earshot';
      const { cache } = createRequire(import.meta.url);
      const loaded = () => Object.keys(cache).some((path) => path.includes('better-sqlite3'));
      const store = sqliteStore('./data');
      const before = loaded();
      await store.open();
      console.log(before, loaded());
      await store.close();`;
    expect(await launch(['--input-type=module', '-e', script]).exited).toMatchObject({
      code: 0,
      stdout: 'false true\n',
    });
  });
});

describe('npm start', () => {
  test('with no model plays a demonstration labelled as scripted, and leaves no store behind', async () => {
    const { code, stdout, stderr } = await pipe('', { TMPDIR: cwd });

    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    expect(stdout).toMatch(/^SCRIPTED DEMONSTRATION/);
    expect(stdout).toMatch(/calling check_builds.*bob> .*helper> .*wake dropped: already answered/s);
    expect(stdout).toMatch(/"soon" isn't one.*turn ended: silent.*started by your self-wake.*helper> /s);
    expect(stdout).toMatch(/before the restart.*helper> You asked about the release branch/s);
    expect(readdirSync(cwd)).toEqual([]);
  });

  test.each([
    ['/v1/messages', anthropic],
    ['/v1/responses', openai],
    ['/v1/chat/completions', compatible],
  ])('chats with the named model through %s', async (path, variables) => {
    const mock = await provider([{ text: 'Hello, ada.' }]);
    const { code, stdout } = await pipe('I am ada\n', { ...variables(mock), EARSHOT_MODEL: 'chosen' });

    expect(code).toBe(0);
    expect(stdout).toContain('helper> Hello, ada.');
    expect(mock.requests).toMatchObject([{ path, body: { model: 'chosen' } }]);
  });

  test('answers a line typed during a turn in that turn, and has the history at the next start', async () => {
    const mock = await provider([
      async () => {
        await new Promise((written) => chat.child.stdin.end('And the release branch?\n', written));
        return { calls: [{ name: 'work', input: { seconds: 0.1 } }] };
      },
      { text: 'Both are green.' },
      { text: 'Two builds.' },
    ]);
    const chat = start(compatible(mock));
    chat.child.stdin.write('Is main green?\n');
    const { code, stdout } = await chat.exited;

    expect(code).toBe(0);
    expect(stdout).toMatch(/calling work.*helper> Both are green.*no second turn: already answered/s);
    expect(mock.requests).toHaveLength(2);
    expect(mock.requests[0].body.stream_options).toEqual({ include_usage: true });

    await pipe('What did I ask about?\n', compatible(mock));
    expect(mock.sent()).toMatch(/Is main green.*release branch.*Both are green.*What did I ask/);
  });

  test('reports a refused key and exits with an error', async () => {
    const mock = await provider([]);
    const { code, stdout } = await pipe('Hello\n', { ...anthropic(mock), ANTHROPIC_API_KEY: 'sk-wrong' });

    expect(code).toBe(1);
    expect(stdout).toContain('401');
    expect(stdout).not.toContain('sk-wrong');
  });

  test('names the variable that a compatible server lacks', async () => {
    const { baseURL } = await provider([]);
    const { code, stderr } = await pipe('', { EARSHOT_BASE_URL: baseURL });

    expect(code).toBe(1);
    expect(stderr).toContain('Set EARSHOT_MODEL');
  });
});

const SCRIPTED = /^SCRIPTED MODEL/;

async function stop({ child, exited }) {
  child.kill('SIGTERM');
  const { code, stdout, stderr } = await exited;
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  return stdout;
}

/** An HTTP example on a free port, with a client for each `curl` line that it prints. */
async function serving(name, env = {}) {
  const run = example(name, { PORT: '0', ...env });
  const [lines] = await run.printed(/(?:.*curl .*\n){2}/);
  const clients = [...lines.matchAll(/curl (\S+) --oauth2-bearer (\S+) -d '(.*)'/g)].map(
    ([, url, token, sample]) => ({
      url,
      token,
      sample: JSON.parse(sample),
      async send(body?, init = {}) {
        const response = await fetch(url, {
          headers: { authorization: `Bearer ${token}` },
          ...(body && { method: 'POST', body: JSON.stringify(body) }),
          ...init,
        });
        return { status: response.status, body: await response.json() };
      },
    }),
  );
  return { ...run, clients };
}

test('the chat bot calls its tool and answers, with no key', async () => {
  const chat = example('chat');
  chat.child.stdin.end('work for 1 second\n');
  const { code, stdout, stderr } = await chat.exited;

  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).toMatch(SCRIPTED);
  expect(stdout).toMatch(/-- calling work\nhelper> The job is done.\n$/);
});

describe('the support chat', () => {
  test('keeps each customer to their own orders and history, whatever the body says, across a restart', async () => {
    const first = await serving('support');
    const [ada, bob] = first.clients;
    const id = randomUUID();
    expect(ada.url).toMatch(/^http:\/\/127\.0\.0\.1:/);
    const forAda = await ada.send({ ...ada.sample, id });
    const forBob = await bob.send({ text: 'And mine?', id, conversation: 'customer:ada', customer: 'ada' });

    expect(forAda.body.text).toMatch(/^(?!.*umbrella).*teapot/);
    expect(forBob.body.text).toMatch(/^(?!.*teapot).*umbrella/);
    expect(await stop(first)).toMatch(SCRIPTED);

    const [adaAgain] = (await serving('support')).clients;
    expect(await adaAgain.send({ ...ada.sample, id })).toEqual(forAda);
    expect((await adaAgain.send()).body).toMatchObject([
      { kind: 'heard', content: [ada.sample] },
      { kind: 'said', content: [{ text: forAda.body.text }] },
    ]);
  });

  test('refuses a stranger and a bad body, and stores neither', async () => {
    const [ada] = (await serving('support')).clients;
    const statuses = [
      await ada.send(ada.sample, { headers: {} }),
      await ada.send(undefined, { headers: { authorization: `Bearer ${randomUUID()}` } }),
      await ada.send({ text: 'x'.repeat(20_000) }),
      await ada.send(ada.sample, { body: new Blob(['{"text":"Hi"}']).stream(), duplex: 'half' }),
      await ada.send(ada.sample, { body: '{' }),
      await ada.send({ text: ' ' }),
      await ada.send(ada.sample, { method: 'PUT' }),
    ].map(({ status }) => status);

    expect(statuses).toEqual([401, 401, 413, 411, 400, 400, 404]);
    expect(await ada.send()).toEqual({ status: 200, body: [] });
  });

  test('uses the model that the environment names', async () => {
    const mock = await provider([{ text: 'Hello, ada.' }]);
    const run = await serving('support', anthropic(mock));

    expect(await run.clients[0].send({ text: 'Hi' })).toMatchObject({ body: { text: 'Hello, ada.' } });
    expect(await stop(run)).not.toContain('SCRIPTED');
  });
});

test('the on-call agent takes a repeated webhook once, and restarts only what the staff approve', async () => {
  const run = await serving('on-call');
  const [monitor, staff] = run.clients;
  const as = ({ token }) => ({ headers: { authorization: `Bearer ${token}` } });

  expect(await monitor.send(monitor.sample, { headers: {} })).toMatchObject({ status: 401 });
  expect(await monitor.send(monitor.sample)).toMatchObject({ status: 200, body: { accepted: true } });
  const [, id] = await run.printed(/To allow restart {"service":"api"}, send {"id":"(.*?)"}/);
  await run.printed(/I have asked/);
  expect(await monitor.send(monitor.sample)).toMatchObject({ status: 200 });

  expect(await staff.send({ id }, as(monitor))).toMatchObject({ status: 401 });
  expect((await staff.send({ id })).body.content).toMatchObject([{ text: 'Pretended to restart api.' }]);
  expect(await staff.send({ id })).toMatchObject({ status: 404 });
  await run.printed(/The restart is done/);

  const stdout = await stop(run);
  expect(stdout).toMatch(SCRIPTED);
  expect(stdout.match(/^on-call> .*/gm)).toEqual([
    'on-call> "I have asked for a restart."',
    'on-call> "The restart is done."',
  ]);
});

test('the subclassed gate holds a wake until the morning, but not that of an outage', async () => {
  const { code, stdout, stderr } = await example('office-hours').exited;
  const [label, ...story] = stdout.trim().split('\n');

  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(label).toMatch(SCRIPTED);
  expect(story).toEqual([
    '22:00 ada asks in #general',
    '23:00 ada asks in #outages',
    '23:00 helper answers in #outages',
    '09:00 helper answers in #general',
  ]);
});

test('the file server answers each mention once, those from while it was down too', async () => {
  const mock = await provider([{ text: 'Hello, ada.\nbob: not bob' }, { text: 'Hello, bob.' }]);
  const room = join(cwd, 'data/room.txt');
  const hasSaid = (text) => vi.waitFor(() => expect(readFileSync(room, 'utf8')).toContain(text), 60_000);

  const first = example('file-server', anthropic(mock));
  await first.printed(/^Try/);
  appendFileSync(room, '\uFEFFbob: lunch is at noon\r\nada: @helper hello\r\n');
  await hasSaid('Hello, ada.');
  await stop(first);
  expect(mock.sent()).toMatch(/lunch is at noon.*@helper hello/);

  appendFileSync(room, 'bob: @helper are you back?\n');
  const second = example('file-server', anthropic(mock));
  await hasSaid('Hello, bob.');
  await second.printed(/^Try/);
  await stop(second);

  expect(mock.sent().match(/@helper hello/g)).toHaveLength(1);
  expect(readFileSync(room, 'utf8').match(/^helper: .*/gm)).toEqual([
    'helper: Hello, ada.',
    'helper: bob: not bob',
    'helper: Hello, bob.',
  ]);
});

test('the file server needs no key', async () => {
  const run = example('file-server');
  await run.printed(/^SCRIPTED MODEL.*\nTry/);
  const room = join(cwd, 'data/room.txt');
  appendFileSync(room, 'ada: @helper hello\n');
  await vi.waitFor(() => expect(readFileSync(room, 'utf8')).toContain('\nhelper: Hello.'), 60_000);
});

test("the on-call agent's tests and the testing page's pass under vitest", async () => {
  const { code, stdout } = await launch([bin('vitest'), 'run', '--root', '../examples'], { NO_COLOR: '1' })
    .exited;

  expect(stdout).toMatch(/Tests +4 passed \(4\)/);
  expect(code).toBe(0);
});
