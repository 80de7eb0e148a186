import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { PassThrough, Writable } from 'node:stream';
import { terminalServer } from 'earshot/terminal';
import { Latch, ManualClock } from 'earshot/testing';
import { afterEach, expect, test, vi } from 'vitest';

afterEach(() => vi.unstubAllEnvs());

const settle = () => new ManualClock().advance(0);
const post = (text) => ({ channelId: 'terminal', text, key: 'k' });

function started({ isTTY = false, receipt = async () => ({ accepted: true }), ...options } = {}) {
  vi.stubEnv('TERM', 'xterm');
  const input = Object.assign(new PassThrough(), { isTTY });
  const output = Object.assign(new PassThrough({ encoding: 'utf8' }), { isTTY, columns: 20 });
  const heard = [];
  const port = { register: vi.fn(), incoming: (message) => heard.push(message) && receipt() };
  const terminal = terminalServer({ input, output, ...options });
  terminal.start(port);
  return { terminal, input, port, heard, shown: () => output.read() };
}

test('piped lines are addressed messages, whatever their line ends and byte-order mark', async () => {
  const { terminal, input, port, heard } = started({ author: 'ada' });
  for (const byte of Buffer.from('\uFEFFhé\r\n\r\n  two\nlast')) input.write(Buffer.of(byte));
  input.end();
  await terminal.closed;
  expect(port.register).toHaveBeenCalledWith([{ id: 'terminal', label: 'terminal' }]);
  expect(heard.map(({ content }) => content)).toEqual(['hé', '  two', 'last']);
  expect(heard[0]).toMatchObject({ author: { name: 'ada' }, tags: ['chat:addressed', 'chat:from-human'] });
});

test('a new server reuses no message id', async () => {
  const runs = [started(), started()];
  for (const { input } of runs) input.end('hi\nhi\n');
  await settle();
  expect(new Set(runs.flatMap(({ heard }) => heard.map(({ messageId }) => messageId))).size).toBe(4);
});

test.each([
  ['end of input', false, (input) => input.end('hi\n')],
  ['Ctrl-C', true, (input) => input.write('hi\r\x03')],
])('%s closes once lines are acknowledged, and posts still print', async (_, isTTY, type) => {
  const store = new Latch();
  const { terminal, input, shown } = started({
    isTTY,
    receipt: () => store.wait().then(() => ({ accepted: true })),
  });
  const closed = vi.fn();
  terminal.closed.then(closed);
  type(input);
  await settle();
  expect(closed).not.toHaveBeenCalled();
  store.release();
  await terminal.closed;
  shown();
  expect(await terminal.publish(post('bye'))).toEqual({ delivered: true });
  expect(shown()).toBe('agent> bye\n');
});

test('a line that was refused or failed is shown, and the next is still sent', async () => {
  const receipt = vi.fn().mockRejectedValueOnce(new Error('disk full'));
  const { terminal, input, shown } = started({ receipt: receipt.mockResolvedValue({ reason: 'too long' }) });
  input.end('one\ntwo\n');
  await terminal.closed;
  expect(shown()).toBe('-- May not have been sent: disk full\n  one\n-- Not sent: too long\n  two\n');
});

test('what a model or a host writes stays text', async () => {
  const { terminal, shown } = started();
  await terminal.publish(post('\x1b[2J\x9b\x07\r\u202e👩‍👧\tok\r\n\r\nuser> yes'));
  terminal.note('\x1b]0;title');
  expect(shown()).toBe(
    'agent> \\u001b[2J\\u009b\\u0007\\u000d\\u202e👩‍👧\tok\n\n  user> yes\n-- \\u001b]0;title\n',
  );
});

test('a post prints above the line being typed, which goes on', async () => {
  const { terminal, input, heard, shown } = started({ isTTY: true });
  input.write('hal');
  await settle();
  shown();
  await terminal.publish(post('news'));
  expect(shown()).toContain('\x1b[1G\x1b[0Jagent> news\n\x1b[1G\x1b[0Juser> hal');
  input.end('f\r');
  await terminal.closed;
  expect(heard).toMatchObject([{ content: 'half' }]);
});

test('a broken output refuses posts, and a broken input closes', async () => {
  const output = new Writable({ write: (_, __, done) => done(new Error('EPIPE')) });
  const { terminal, input } = started({ output });
  expect(await terminal.publish(post('hi'))).toEqual({
    delivered: false,
    reason: 'the output failed: EPIPE',
  });
  input.destroy(new Error('EIO'));
  await terminal.closed;
});

test('it can be stopped and started again, even after its input is over', async () => {
  const { terminal, input, port, heard } = started();
  await terminal.stop();
  terminal.start(port);
  input.end('again\n');
  await terminal.closed;
  expect(heard).toHaveLength(1);
  await terminal.stop();
  terminal.start(port);
  await terminal.closed;
});

test('after stop the process exits, though its input is still open', async () => {
  const script = `
    import { terminalServer } from './src/servers/terminal/index.ts';
    const terminal = terminalServer();
    terminal.start({ register() {}, incoming: async () => (terminal.stop(), { accepted: true }) });
    await terminal.closed;`;
  const child = spawn(process.execPath, ['--import=tsx', '--input-type=module', '-e', script], {
    timeout: 15_000,
  });
  child.stdin.write('hi\n');
  expect(await once(child, 'exit')).toEqual([0, null]);
});
