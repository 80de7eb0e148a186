#!/usr/bin/env node
import { runCli } from './cli.js';

const stop = new AbortController();
// Only once, so that a second signal ends the process there and then.
for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => stop.abort());

process.exitCode = await runCli(process.argv.slice(2), {
  env: process.env,
  signal: stop.signal,
  print: (text) => console.log(text),
  note: (text) => console.error(text),
});
