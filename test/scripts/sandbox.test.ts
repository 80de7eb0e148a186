import { tool } from 'earshot';
import { Latch } from 'earshot/testing';
import { expect, test } from 'vitest';
import { scripting } from './rig.js';

const returned = ({ text }) => text.split('Returned:\n')[1] ?? text;

test('a script awaits, prints and returns', async () => {
  const w = await scripting();
  const result = await w.run(`
    console.log('sum', 1 + 1, { a: [1n] }, new Set([null]));
    console.error('é\\0😀');
    return await tools.echo({ value: { deep: [true] } }) // and a comment`);

  expect(result.isError).toBe(false);
  expect(result.text).toBe(
    'Script s1 finished. It made 1 tool call.\nOutput:\nsum 2 {"a":["1"]} [null]\né\0😀\nReturned:\n{"deep":[true]}',
  );
});

test('a tool gives a script the value that it returned, and text stays text', async () => {
  const w = await scripting();
  const image = { type: 'image', mediaType: 'image/png', data: 'AAAA' };
  const values = ['{"a":1}', '12', 12, null, [], '', 'a\0\ud800', [image]];
  const result = await w.run(`
    const echoed = await Promise.all(${JSON.stringify(values)}.map((value) => tools.echo({ value })));
    return [...echoed, typeof await tools.echo(), await tools.echo({ value: [{ type: 'text', text: 'hi' }] })];`);

  expect(JSON.parse(returned(result))).toEqual([...values, 'undefined', 'hi']);
});

test('calls run side by side, and one that is not awaited still finishes', async () => {
  const both = new Latch();
  let met = 0;
  const meet = tool({
    name: 'meet',
    description: 'Waits for a second call.',
    run: () => (++met === 2 ? both.release() : both.wait()),
  });
  const w = await scripting([], { tools: [meet] });
  const result = await w.run(`[1, 2].forEach(async () => { await tools.meet(); console.log('met'); });`);

  expect(result.text).toBe('Script s1 finished. It made 2 tool calls.\nOutput:\nmet\nmet');
});

test('an error comes back with its line in the code as it was written', async () => {
  const w = await scripting();
  for (const [source, ...expected] of [
    ['let a = 1;\nlet b = ;\nlet c;', 'at line 2, "let b = ;"', 'SyntaxError'],
    ['if (true) {\r\n  1;\r\n', 'at line 2', 'SyntaxError'],
    ['null.x', 'at line 1', 'TypeError'],
    [
      'console.log("before");\nawait tools.echo();\nthrow new Error("no")',
      'at line 3',
      'before',
      'Error: no',
    ],
    ['function f() {\n  JSON.parse("{");\n}\nf();', 'at line 2', 'SyntaxError'],
    ['\n\nawait tools.nothing({});', 'at line 3', 'ToolError: You have no tool named "nothing"'],
    ['\nawait tools.channel_publish({});', 'at line 2', 'its input is wrong'],
    ['const a = {}; a.a = a;\nawait tools.echo(a);', 'at line 2', 'circular'],
    ['await tools.echo({ value: "x".repeat(1e6) })', 'at line 1', 'the input has 1000012 characters'],
    ['throw { code: 7 }', '{"code":7}'],
    ['throw { toJSON() { throw Object.create(null) } }', 'failed'],
    ['await new Promise(() => {})', 'nothing can settle'],
    ['import fs from "fs"', 'at line 1', 'SyntaxError'],
    ['const f = () => 1 + f();\nf();', 'at line 1', 'stack overflow'],
    ['JSON.parse("[".repeat(1e6))', 'stack overflow'],
    ['eval("(".repeat(1e6))', 'stack overflow'],
  ]) {
    const { text, isError } = await w.run(source);
    expect(isError, source).toBe(true);
    for (const part of expected) expect(text, source).toContain(part);
  }
});

test('a script can catch an error of a tool, and the result still tells of it', async () => {
  const w = await scripting();
  const { text } = await w.run('return tools.nothing().catch((error) => error.name)');

  expect(text).toBe('Script s1 finished. It made 1 tool call, of which 1 failed.\nReturned:\nToolError');
});

test('a script finds no way out, and nothing that an earlier one left', async () => {
  const w = await scripting();
  await w.run('globalThis.left = 1; Object.prototype.left = 1;');
  const result = await w.run(`
    const outer = tools.echo.constructor('return globalThis')();
    const names = ['process', 'require', 'fetch', 'std', 'os', 'WebAssembly', 'left'];
    return [names.filter((name) => name in outer), await import('node:fs').then(() => 'loaded', () => 'refused')];`);

  expect(returned(result)).toBe('[[],"refused"]');
});

test.each([
  ['an endless loop', 'for (;;) try { for (;;); } catch {}'],
  ['an endless chain of promises', 'for (;;) await null;'],
  ['a catastrophic pattern', '/(a+)+$/.test("a".repeat(60) + "!")'],
  ['work spread between calls', 'for (;;) { for (let i = 0; i < 5e5; i++); await tools.echo(); }'],
])('%s ends that script alone, while all else goes on', async (_, source) => {
  const w = await scripting(['Here.'], { limits: { scriptCpuMs: 300 } });
  let over = false;
  const spinning = w.run(`console.log('began'); await tools.echo(); ${source}`).finally(() => {
    over = true;
  });
  await w.next('tool:finished');
  expect(await w.ask('Still there?')).toEqual({ text: 'Here.' });
  expect(over).toBe(false);

  expect((await spinning).text).toMatch(/computed for more than 0.3 s.*\nOutput:\nbegan$/);
  expect(returned(await w.run('return 1'))).toBe('1');
  expect(w.events('limit:reached')).toMatchObject([{ limit: 'scriptCpuMs' }]);
});

test('time spent waiting is not computing', async () => {
  const w = await scripting([], { limits: { scriptCpuMs: 300 } });
  const waiting = w.run('return tools.work()');
  await w.work.reached;
  await w.run('for (;;);');
  w.work.release();

  expect(returned(await waiting)).toBe('worked');
});

test.each([
  ['large arrays', 'const all = []; for (;;) all.push(new Array(1e5).fill(0));'],
  ['small objects', 'let all; for (;;) all = { all };'],
  [
    'a bomb that catches the error',
    'const all = []; for (;;) try { all.push(new ArrayBuffer(1e6)); } catch { await 0; }',
  ],
  ['inputs of calls', 'const text = "x".repeat(9e5); for (;;) tools.work({ text });'],
  ['a result too large', 'await tools.huge()'],
])('memory taken by %s ends that script alone', async (_, source) => {
  const huge = tool({ name: 'huge', description: 'Much text.', run: () => 'x'.repeat(20e6) });
  const w = await scripting([], { tools: [huge], limits: { scriptMemoryBytes: 16 * 2 ** 20 } });

  expect(await w.run(source)).toMatchObject({
    isError: true,
    text: expect.stringContaining('out of memory (16 MB)'),
  });
  expect(returned(await w.run('return 1'))).toBe('1');
});

test('calls, output and code are bounded', async () => {
  const w = await scripting([], { limits: { scriptCalls: 3, scriptOutputChars: 5, scriptChars: 80 } });
  w.work.release();

  expect((await w.run('for (;;) try { await tools.work(); } catch {}')).text).toContain(
    'more than 3 tool calls',
  );
  expect(w.runs).toBe(3);
  expect((await w.run('for (;;) setTimeout(() => {})')).text).toContain('more than 3 tool calls');
  expect((await w.run('for (let i = 0; i < 1e3; i++) console.log(i); return "1234😀"')).text).toBe(
    'Script s3 finished.\nOutput, cut to its first 5 characters:\n0\n1\n2\nReturned, cut to its first 5 characters:\n1234',
  );
  expect(await w.run('1;'.repeat(41))).toMatchObject({
    isError: true,
    text: expect.stringContaining('82 characters'),
  });
});

test('only so many scripts run at once, in a conversation and in all', async () => {
  const w = await scripting([], { limits: { scripts: 1, scriptThreads: 2 } });
  const start = (conversation) =>
    w.operate({ action: 'run', code: 'await tools.work()', background: true }, { conversation });

  expect((await start('a')).isError).toBe(false);
  expect((await start('a')).text).toContain('you have 1 script running');
  expect((await start('b')).isError).toBe(false);
  expect((await start('c')).text).toContain('all the scripts that it can');
  await w.operate({ action: 'cancel' }, { conversation: 'a' });
  expect((await start('c')).isError).toBe(false);
});

test("a script's waits, its date and its life go by the clock", async () => {
  const w = await scripting([], { limits: { scriptMs: 150_000 } });
  const source = `
    clearTimeout(setTimeout(() => console.log('never'), 5));
    for (;;) { await sleep(60_000); console.log(new Date().toISOString().slice(11, 16)); }`;
  await w.operate({ action: 'run', code: source, background: true });
  for (let minutes = 0; minutes < 3; minutes++) {
    await w.idle();
    await w.clock.advance(60_000);
  }

  expect((await w.operate({ action: 'wait' })).text).toMatch(
    /ran for more than 150 s.*\nOutput:\n09:01\n09:02$/,
  );
});
