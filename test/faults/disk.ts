import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { chmodSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { sqliteStore, tool } from 'earshot';
import { ManualClock } from 'earshot/testing';
import { z } from 'zod';
import { answersIn, LOOK_UP, question, respond } from '../bench/replay/script.js';
import { host } from './host.js';

const HOUR = 3_600_000;

/** Node ignores SIGXFSZ, so a write past the limit fails as it does on a full disk. */
const limitFiles = (bytes: number | 'unlimited') =>
  execFileSync('prlimit', [`--pid=${process.pid}`, `--fsize=${bytes}:`]);

/** Three questions, with the disk filling up at one commit and `room` bytes left. Returns the commits tried. */
async function fillAt(folder: string, fullAt: number, room: number, restart: boolean) {
  const when = `full at commit ${fullAt} with ${room} bytes left`;
  const clock = new ManualClock();
  const answers: number[] = [];
  const lookedUp: number[] = [];
  let commits = 0;
  let failed = 0;
  const open = () => {
    const store = sqliteStore(folder);
    const commit = store.commit.bind(store);
    store.commit = (changes, fence) => {
      if (++commits === fullAt) limitFiles(statSync(join(folder, 'earshot.db-wal')).size + room);
      return commit(changes, fence).catch((error) => {
        failed++;
        throw error;
      });
    };
    return host(folder, {
      store,
      clock,
      agents: [{ name: 'helper', systemPrompt: '', contextTokens: 1_000_000 }],
      // A long answer does not fit where the small commits around it still do.
      model: (request) =>
        respond(request).map((event) =>
          event.type === 'text' ? { ...event, text: `${event.text} ${'x'.repeat(100_000)}` } : event,
        ),
      onPost: ({ text }) => answers.push(...answersIn(text)),
      tools: [
        tool({
          name: LOOK_UP,
          description: 'Looks questions up.',
          input: z.object({ questions: z.array(z.number()) }),
          run: ({ questions }) => lookedUp.push(...questions),
        }),
      ],
    });
  };
  let { framework, say, seen } = await open();
  const send = (number) => say(question(number, 'Why?'), { messageId: `m${number}` });
  const refused: number[] = [];
  for (const number of [1, 2, 3]) {
    const { accepted, reason } = await send(number);
    if (!accepted) {
      assert.match(reason, /Nothing was stored.*full or failing disk/, when);
      refused.push(number);
    }
    await clock.advance(1000);
  }
  await clock.advance(HOUR / 4);
  assert.equal(seen.errors.size > 0, failed > 0, `the host is told, ${when}`);
  assert.ok(seen.requests < 25, `${seen.requests} requests, ${when}`);

  if (restart) await framework.stop();
  fullAt = 0;
  limitFiles('unlimited');
  if (restart) ({ framework, say, seen } = await open());
  await clock.advance(HOUR);
  const accounted = async () => {
    const { data } = await framework.executeToolCall('helper', 'drafts', { action: 'list' });
    // A post whose outcome could not be stored is held as one that may have been delivered.
    const held = data.flatMap(({ text }) => answersIn(text)).filter((number) => !answers.includes(number));
    return [...answers, ...held].sort();
  };
  assert.deepEqual(
    await accounted(),
    [1, 2, 3].filter((number) => !refused.includes(number)),
    when,
  );
  for (const number of [1, 2, 3]) assert.deepEqual(await send(number), { accepted: true }, when);
  await clock.advance(HOUR);
  assert.deepEqual(await accounted(), [1, 2, 3], when);
  assert.deepEqual(lookedUp, [...new Set(lookedUp)], when);
  await framework.stop();
  rmSync(folder, { recursive: true });
  return { commits, failed };
}

export async function fullDisk(folder: string) {
  const store = join(folder, 'store');
  const { commits } = await fillAt(store, 0, 0, false);
  const figures = { runs: 0, failedCommits: 0 };
  for (let at = 1; at <= (process.env.SOAK ? commits : commits / 3); at++) {
    for (const room of [0, 180_000]) {
      for (const restart of process.env.SOAK ? [false, true] : [at % 2 === 0]) {
        figures.failedCommits += (await fillAt(store, at, room, restart)).failed;
        figures.runs++;
      }
    }
  }
  assert.ok(figures.failedCommits > figures.runs);
  return figures;
}

/** Leaves a store with one acknowledged message that has had no turn. */
async function leaveWaiting(folder: string) {
  const { framework, say } = await host(folder);
  await framework.pause('helper');
  assert.deepEqual(await say('Anybody there?'), { accepted: true });
  return framework;
}

async function expectOneAnswer({ framework, seen }) {
  await framework.resume('helper');
  await framework.runUntilIdle();
  await framework.stop();
  assert.equal(seen.posts, 1);
}

export async function readOnlyFolder(folder: string) {
  const store = join(folder, 'store');
  if (process.getuid() === 0) {
    // Root may write anywhere. The driver is loaded first, since the other user may not be able to read it.
    await (await host(join(folder, 'warm'))).framework.stop();
    chmodSync(dirname(folder), 0o711);
    chmodSync(folder, 0o777);
    process.setuid(65534);
  }
  await (await leaveWaiting(store)).stop();
  chmodSync(store, 0o500);
  const refusal = { code: 'store-failed', message: /cannot be written.*write access/ };
  await assert.rejects(host(store), refusal);
  await assert.rejects(host(join(store, 'new')), refusal);
  chmodSync(store, 0o700);
  await expectOneAnswer(await host(store));
}

export async function truncatedStore(folder: string) {
  await (await leaveWaiting(folder)).stop();
  const path = join(folder, 'earshot.db');
  const whole = readFileSync(path);
  let cuts = 0;
  for (let size = 0; size < whole.length; size += 2048, cuts++) {
    writeFileSync(path, whole);
    truncateSync(path, size);
    await assert.rejects(
      host(folder),
      { code: 'store-damaged', message: /left as it is.*backup/ },
      `at ${size}`,
    );
    assert.ok(readFileSync(path).equals(whole.subarray(0, size)));
  }
  writeFileSync(path, whole);
  await expectOneAnswer(await host(folder));
  return { cuts };
}

export async function secondProcess(folder: string) {
  const second = () =>
    spawnSync(process.execPath, [process.argv[1], 'takeOver', folder], { encoding: 'utf8' });
  const owner = await leaveWaiting(folder);
  assert.match(second().stderr, /Stop that owner.*store-locked/s);
  await owner.pin('helper', 'note', 'The owner can still write.');
  await owner.stop();
  assert.equal(second().status, 0);
}

export async function takeOver(folder: string) {
  await expectOneAnswer(await host(folder));
}
