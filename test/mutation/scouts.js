// Runs one scout per worker. One that a mutant has spoiled is started again, and goes on from the history.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { WORKERS } from './settings.js';

async function scout(_, share) {
  for (let starts = 0; starts < 20; starts++) {
    const [code] = await once(fork(new URL('scout.js', import.meta.url), [String(share)]), 'exit');
    if (code === 0) return;
  }
}

await Promise.all(Array.from({ length: WORKERS }, scout));
