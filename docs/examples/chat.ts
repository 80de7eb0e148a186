// A chat bot on the terminal. Give it an IRC or Discord server in place of this one, and it sits there.
import { setTimeout as sleep } from 'node:timers/promises';
import { AgentFramework, tool } from 'earshot';
import { terminalServer } from 'earshot/terminal';
import { pino } from 'pino';
import { z } from 'zod';
import { modelOr } from './model.ts';

const work = tool({
  name: 'work',
  description: 'Stands in for a slow job: it takes the given number of seconds and does nothing else.',
  input: z.object({ seconds: z.number().min(0).max(120) }),
  idempotent: true,
  run: ({ seconds }, { signal }) => sleep(seconds * 1000, 'Done.', { signal }),
});

const terminal = terminalServer({ author: 'you', speaker: 'helper' });

const framework = await AgentFramework.create({
  storePath: './data/chat',
  membrane: await modelOr(({ addedText, results }) => {
    const seconds = /work for (\d+)/.exec(addedText)?.[1];
    if (seconds) return { calls: [{ name: 'work', input: { seconds: Number(seconds) } }] };
    return results.length > 0 ? 'The job is done.' : 'I only understand "work for 5 seconds".';
  }),
  agents: [{ name: 'helper', systemPrompt: 'You chat on a terminal. Be brief, and write plain text.' }],
  tools: [work],
  servers: [terminal],
  // Log lines would land in the middle of what is being typed, so the events are shown as notes.
  logger: pino({ enabled: false }),
});

framework.on('tool:started', ({ tool }) => terminal.note(`calling ${tool}`));
framework.on('wake:dropped', ({ reason }) => terminal.note(`no second turn: already ${reason}`));
framework.on('request:retrying', ({ delayMs }) => {
  terminal.note(`the request failed; trying again in ${Math.ceil(delayMs / 1000)} s`);
});
framework.on('draft:held', ({ detail }) => terminal.note(`text was held back: ${detail}`));
framework.on('error', ({ error }) => terminal.note(error.message));
framework.on('turn:ended', ({ outcome }) => {
  process.exitCode = outcome === 'failed' ? 1 : 0;
  if (outcome !== 'spoke') terminal.note(`turn ended: ${outcome}`);
});

terminal.note('Try "work for 15 seconds", and type something else meanwhile. Ctrl-C leaves.');
await framework.start();
await terminal.closed;
// A person who leaves need not wait, since the next start resumes the turn. A pipe waits for its answers.
if (!process.stdin.isTTY) await framework.runUntilIdle();
await framework.stop();
