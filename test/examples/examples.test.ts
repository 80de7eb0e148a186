import { mkdtempSync, readdirSync } from 'node:fs';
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

const start = (env) => launch(['--import=tsx', '../examples/start.ts'], env);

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

  test("has types that the README's first example and the other examples pass", async () => {
    const flags = '--noEmit --strict --allowJs --checkJs --skipLibCheck --module nodenext --types node';
    const { exited } = launch([bin('tsc'), ...flags.split(' '), '../agent.mjs', '../examples/start.ts']);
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
    const { code, stdout, stderr } = await pipe('', { TMPDIR: cwd, TSX_DISABLE_CACHE: '1' });

    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    expect(stdout).toMatch(/^SCRIPTED DEMONSTRATION/);
    expect(stdout).toMatch(/calling check_builds.*bob> .*helper> .*wake dropped: already answered/s);
    expect(stdout).toMatch(/"soon" isn't one.*turn ended: silent.*started by your self-wake.*helper> /s);
    expect(stdout).toMatch(/before the restart.*helper> You asked about the release branch/s);
    expect(readdirSync(cwd).filter((name) => !name.startsWith('tsx'))).toEqual([]);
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
