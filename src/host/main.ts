#!/usr/bin/env node
import { runCli } from './cli.js';

const SIGNALS = ['SIGINT', 'SIGTERM'];
/** Under npm one Ctrl-C comes twice, from the terminal and from npm. */
const REPEAT_MS = 300;

const { stdin, stdout, stderr } = process;
const stop = new AbortController();

function onSignal(): void {
  stop.abort();
  // With no listener, the next signal ends the process there and then.
  setTimeout(() => {
    for (const name of SIGNALS) process.off(name, onSignal);
  }, REPEAT_MS);
}
for (const name of SIGNALS) process.on(name, onSignal);

// The reader of a pipe has gone, as `head` does.
stdout.on('error', () => stop.abort());

const code = await runCli(process.argv.slice(2), {
  env: process.env,
  signal: stop.signal,
  stdin,
  stdout,
  print: (text) => console.log(text),
  note: (text) => console.error(text),
});

// A config may leave a socket or a timer open, so the process is ended, once its output is out.
await Promise.all([stdout, stderr].map((stream) => new Promise((flushed) => stream.write('', flushed))));
process.exit(code);
