import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'tsup';
import { expect, it, onTestFinished } from 'vitest';
import { feed, person } from './harness.js';
import { describeWithNgircd, HOST, startNgircd } from './ngircd.js';

const local = (path) => fileURLToPath(new URL(path, import.meta.url));

async function bundleChild() {
  const root = mkdtempSync(join(tmpdir(), 'earshot-irc-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  symlinkSync(local('../../../node_modules'), join(root, 'node_modules'), 'junction');
  await build({
    config: false,
    entry: { child: local('child.ts') },
    outDir: root,
    outExtension: () => ({ js: '.mjs' }),
    format: 'esm',
    noExternal: [/^(earshot|zod|tokenx|eventemitter3)/],
    esbuildOptions(options) {
      options.alias = {
        earshot: local('../../../src/index.ts'),
        'earshot/irc': local('../../../src/servers/irc/index.ts'),
        'earshot/testing': local('../../../src/testing/index.ts'),
      };
    },
    silent: true,
  });
  return root;
}

describeWithNgircd('kill -9 on IRC, over verified TLS', () => {
  it('repeats no post and loses no answer', { timeout: 60_000 }, async () => {
    const ngircd = await startNgircd();
    onTestFinished(ngircd.stop);
    const root = await bundleChild();
    const [ada, bob] = await Promise.all([person(ngircd.port, 'ada'), person(ngircd.port, 'bob')]);

    async function start(dieAt?: string) {
      const plan = { storePath: join(root, 'store'), host: HOST, port: ngircd.tlsPort, dieAt };
      const env = { ...process.env, NODE_EXTRA_CA_CERTS: ngircd.certificate };
      const child = fork(join(root, 'child.mjs'), [JSON.stringify(plan)], { env, execArgv: [] });
      onTestFinished(() => void child.kill('SIGKILL'));
      const messages = feed();
      child.on('message', messages.push);
      await messages.find(/started/);
      return { child, messages, exited: once(child, 'exit') };
    }

    const lives = [
      ['before the outcome is stored', () => ada.say('#general', 'helper: question 1')],
      ['after the outcome is stored', () => bob.say('#general', 'helper: question 2')],
      ['in a request', () => ada.say('helper', 'question 3')],
    ];
    for (const [index, [dieAt, ask]] of lives.entries()) {
      const { child, messages, exited } = await start(dieAt);
      await ask();
      await messages.find(/kill me/);
      child.kill('SIGKILL');
      expect(await exited).toEqual([null, 'SIGKILL']);
      await ada.lines.find(/^:helper\S+ QUIT/, index + 1);
    }
    const { child, exited } = await start();
    child.send('finish');
    expect(await exited).toEqual([0, null]);

    expect(await bob.heard()).toEqual(['#general :answer 1', '#general :answer 2']);
    expect(await ada.heard()).toEqual(['#general :answer 1', '#general :answer 2', 'ada :answer 3']);
  });
});
