import { type ChildProcess, type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { nextTick, systemClock, TIMED_OUT, within } from '../../core/clock.js';
import { quoted } from '../../core/text.js';
import { Frame } from './framing.js';
import { Secrets } from './secrets.js';
import { MOST_UNSENT_BYTES, NotSent, type Transport } from './wire.js';

type Environment = Record<string, string | undefined>;

/** A server that the host runs as a child process, with no shell. */
export interface Command {
  command: string;
  args?: readonly string[];
  /** Its whole environment. Nothing is inherited, so pass `PATH` if it needs one. */
  env?: Environment;
  cwd?: string;
}

/** How long a child gets after its input ends, and again after SIGTERM. In real time, where it lives. */
const GRACE_MS = 700;
const STDERR_CHARS = 1000;
const HAS_GROUPS = process.platform !== 'win32';

/**
 * The SDK's transport does not serve here: it adds inherited variables, drops a message that has an unknown field,
 * ends the session over one long line, and leaves a child's own children running.
 */
export function stdioTransport({ command, args = [], env = {}, cwd }: Command, maxBytes: number): Transport {
  let running: { child: ChildProcessWithoutNullStreams; gone: Promise<void> } | undefined;
  const transport: Transport = {
    async start() {
      const child = spawn(command, args, { env: { ...env }, cwd, detached: HAS_GROUPS, windowsHide: true });
      if (child.pid !== undefined) running = { child, gone: supervise(child, env, transport, maxBytes) };
      await once(child, 'spawn').catch((cause) => {
        if (cause.code !== 'ENOENT') throw cause;
        const advice = 'It inherits no PATH, so give a full path or env: { PATH: process.env.PATH }';
        throw new Error(`${quoted(command)}${cwd ? ' or its cwd' : ''} was not found. ${advice}`, { cause });
      });
    },
    async send(message) {
      const stdin = running?.child.stdin;
      if (!stdin?.writable) throw new NotSent('The server takes no input, so nothing was sent.');
      if (stdin.writableLength > MOST_UNSENT_BYTES)
        transport.onclose?.(new Error('it stopped reading its input'));
      else stdin.write(`${JSON.stringify(message)}\n`);
    },
    async close() {
      if (!running) return;
      const { child, gone } = running;
      child.stdout.removeAllListeners('data').resume();
      child.stdin.end();
      for (const signal of ['SIGTERM', 'SIGKILL'] as const) {
        if ((await within(systemClock, GRACE_MS, gone)) !== TIMED_OUT) return;
        kill(child, signal);
      }
      await gone;
    },
  };
  return transport;
}

/** Reads a child's output until it has exited. */
async function supervise(
  child: ChildProcessWithoutNullStreams,
  env: Environment,
  transport: Transport,
  maxBytes: number,
) {
  const release = tether(child);
  const frame = new Frame(transport, maxBytes);
  const secrets = Secrets.ofEnvironment(env);
  let stderr = '';
  child.stdout.on('data', (chunk: Buffer) => {
    frame.addLines(chunk);
    // One chunk per turn of the event loop, so that a flood starves nobody.
    child.stdout.pause();
    void nextTick().then(() => child.stdout.resume());
  });
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    stderr = (stderr + text).slice(-STDERR_CHARS - secrets.longest);
  });
  for (const source of [child, child.stdin, child.stdout, child.stderr])
    source.on('error', (error) => transport.onerror?.(error));

  const drained = new Promise((resolve) => child.once('close', resolve));
  await new Promise((resolve) => child.once('exit', resolve));
  release();
  // A process that left the group may hold the pipes open for ever.
  await within(systemClock, GRACE_MS, drained);
  child.stdout.destroy();
  child.stderr.destroy();
  const how = child.signalCode ? `was ended by ${child.signalCode}` : `exited with code ${child.exitCode}`;
  const last = secrets.hide(stderr, STDERR_CHARS).trim();
  const words = last && `, and its stderr ended with ${quoted(last, Infinity)}`;
  transport.onclose?.(new Error(`its process ${how}${words}`));
}

const tethered = new Set<ChildProcess>();

function killAll(): void {
  for (const child of tethered) kill(child, 'SIGKILL');
}

/** Makes a child's process group end with the host. Returns a function that ends it now. */
function tether(child: ChildProcess): () => void {
  if (tethered.size === 0) process.on('exit', killAll);
  tethered.add(child);
  // A signal ends the host with no `exit` event, but it closes the pipe that this shell waits on.
  const watcher = HAS_GROUPS
    ? spawn('/bin/sh', ['-c', 'read _; kill -s KILL -- "-$0"', String(child.pid)], {
        env: {},
        detached: true,
        stdio: ['pipe', 'ignore', 'ignore'],
      }).on('error', () => {})
    : undefined;
  return () => {
    if (watcher?.pid !== undefined) watcher.kill('SIGKILL');
    kill(child, 'SIGKILL');
    tethered.delete(child);
    if (tethered.size === 0) process.off('exit', killAll);
  };
}

function kill(child: ChildProcess, signal: NodeJS.Signals): void {
  if (child.pid === undefined || !tethered.has(child)) return;
  try {
    process.kill(HAS_GROUPS ? -child.pid : child.pid, signal);
  } catch {
    // Nobody is left in the group.
  }
}
