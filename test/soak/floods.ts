import assert from 'node:assert/strict';
import { setImmediate } from 'node:timers/promises';
import { tool } from 'earshot';
import { z } from 'zod';
import { calls, host, range, says } from '../faults/host.js';
import { fresh, growth, MB, sized } from './measure.js';

const AMBIENT = { tags: ['chat:ambient', 'chat:from-human'] };
const ACCEPTED = { accepted: true };

/** Sends `count` writes, `atOnce` at a time, all of which must be accepted. */
async function send(count: number, atOnce: number, write: (index: number) => Promise<unknown>) {
  for (let from = 0; from < count; from += atOnce) {
    for (const receipt of await Promise.all(range(Math.min(atOnce, count - from), from).map(write)))
      assert.deepEqual(receipt, ACCEPTED);
  }
}

async function finish({ framework, seen }) {
  await framework.runUntilIdle();
  await framework.stop();
  assert.deepEqual([...seen.errors], []);
}

/** A model that calls a tool, and then says so. */
const calling =
  (name: string, input = {}) =>
  ({ messages }) =>
    messages.at(-1).role === 'tool' ? says('Done.') : calls(name, input);

const probe = (run) => [tool({ name: 'probe', description: 'Probes.', input: z.object({}), run })];

export async function waitingWakes(folder: string) {
  const bytes = sized(5000, 50_000);
  const first = await host(folder);
  await first.framework.pause('helper');
  const grew = growth();
  await send(10_000, 100, (index) =>
    first.say(fresh(sized(100, 20_000)), { context: { index, notes: fresh(bytes) } }),
  );
  assert.match((await first.say('One more.')).reason, /10000 wakes waiting.*waitingWakes/);
  const grewMb = grew(25);
  await finish(first);

  const contexts = [];
  const tools = probe((_, { context }) => contexts.push([context.index, context.notes.length]));
  const next = await host(folder, {
    tools,
    model: ({ messages }) => (contexts.length === 0 ? calls('probe') : says(`${messages.length}`)),
  });
  const reloadedMb = grew(45);
  await next.framework.resume('helper');
  await next.framework.runUntilIdle();
  assert.deepEqual(contexts, [[0, bytes]]);
  assert.deepEqual(await next.say('One more.'), ACCEPTED);
  await finish(next);
  return { grewMb, reloadedMb, requests: next.seen.requests };
}

export async function ambientBacklog(folder: string) {
  const count = sized(20_000, 500_000);
  let shown = '';
  const it = await host(folder, {
    model({ messages }) {
      shown = JSON.stringify(messages);
      return says('Noted.');
    },
  });
  const grew = growth();
  await send(count, 1000, (index) => it.say(`${fresh(500)} (${index})`, AMBIENT));
  await it.say('What did I miss?');
  await it.framework.runUntilIdle();
  assert.ok(shown.includes('[left out]') && shown.includes(`(${count - 1})`) && shown.length < 400_000);
  const grewMb = grew(8);
  await finish(it);
  return { count, grewMb };
}

/** Each of `count` writes gets a turn, and then a restart reads them back. */
async function largeWrites(folder: string, count: number, content: (over: number) => unknown, limit: RegExp) {
  const it = await host(folder);
  const grew = growth();
  assert.match((await it.say(content(3))).reason, limit);
  for (const _ of range(count)) {
    assert.deepEqual(await it.say(content(0)), ACCEPTED);
    await it.framework.runUntilIdle();
  }
  assert.equal(it.seen.posts, count);
  const grewMb = grew(60);
  await finish(it);
  return { count, grewMb, reloadedMb: await reload(folder, grew) };
}

async function reload(folder: string, grew) {
  const it = await host(folder);
  await it.say('Still there?');
  await it.framework.runUntilIdle();
  assert.equal(it.seen.posts, 1);
  const grewMb = grew(60);
  await finish(it);
  return grewMb;
}

export const largeTexts = (folder: string) =>
  largeWrites(folder, sized(5, 300), (over) => fresh(MB + over), /writeBytes/);

export const largeImages = (folder: string) =>
  largeWrites(
    folder,
    sized(2, 30),
    (over) => [
      { type: 'image', mediaType: 'image/png', data: Buffer.alloc(20 * MB + over).toString('base64') },
    ],
    /mediaBytes/,
  );

export async function largeContexts(folder: string) {
  const count = sized(40, 500);
  const it = await host(folder);
  const grew = growth();
  await send(count, 10, () => it.say('Hm.', { ...AMBIENT, context: fresh(MB - 10) }));
  await it.say('What did I miss?');
  await it.framework.runUntilIdle();
  const grewMb = grew(15);
  await finish(it);
  return { count, grewMb, reloadedMb: await reload(folder, grew) };
}

export async function hugeResults(folder: string) {
  const count = sized(3, 20);
  let longest = 0;
  const it = await host(folder, {
    tools: probe(() => fresh(20 * MB)),
    model(request) {
      if (request.purpose === 'summary') return says('It probed.');
      longest = Math.max(longest, JSON.stringify(request.messages.at(-1)).length);
      return calling('probe')(request);
    },
  });
  const grew = growth();
  for (const _ of range(count)) {
    await it.say('Probe it.');
    await it.framework.runUntilIdle();
  }
  assert.ok(longest > 40_000 && longest < 52_000, `${longest} characters shown`);
  const grewMb = grew(30);
  await finish(it);
  return { count, grewMb, reloadedMb: await reload(folder, grew) };
}

export async function endlessResponses(folder: string) {
  const kinds = {
    text: () => ({ type: 'text', text: fresh(1000) }),
    reasoning: () => ({ type: 'reasoning', text: fresh(50_000) }),
    calls: () => ({ type: 'tool-call', id: 'call', name: 'probe', input: { notes: fresh(50_000) } }),
  };
  const grew = growth();
  for (const [kind, event] of Object.entries(kinds)) {
    const it = await host(folder, {
      tools: probe(() => assert.fail('A call of a cut response ran.')),
      *model() {
        for (;;) yield event();
      },
    });
    const { incomplete } = await it.framework.ask('helper', 'Go on.', { conversation: kind });
    assert.equal(incomplete, 'limit', kind);
    await finish(it);
  }
  return { grewMb: grew(20) };
}

/** A server that never waits for a receipt, sending in one tick. */
export async function unacknowledgedWrites(folder: string) {
  const count = sized(2000, 20_000);
  const it = await host(folder, { limits: process.env.SOAK ? {} : { intakeBytes: 4 * MB } });
  const grew = growth();
  const receipts = range(count).map(() => it.say(fresh(100_000), AMBIENT));
  const grewMb = grew(sized(10, 300));
  const refused = (await Promise.all(receipts)).filter(({ accepted }) => !accepted);
  assert.ok(refused.length > 0 && refused.length < count);
  for (const { reason } of refused) assert.match(reason, /Nothing was stored.*intakeBytes.*again/);
  assert.deepEqual(await it.say(fresh(100_000), AMBIENT), ACCEPTED);
  await finish(it);
  return { count, refused: refused.length, grewMb };
}

export async function asks(folder: string) {
  const waitingWakes = sized(500, 10_000);
  const { promise, release } = gate();
  const it = await host(folder, {
    limits: { waitingWakes },
    async *model() {
      await promise;
      yield* says('Noted.');
    },
  });
  const grew = growth();
  const ask = () => it.framework.ask('helper', fresh(20_000));
  const answers = [];
  while (answers.length < waitingWakes) {
    answers.push(...range(100).map(ask));
    await setImmediate();
  }
  await assert.rejects(ask(), /waitingWakes/);
  const grewMb = grew(4 + waitingWakes / 200);
  release();
  for (const { text } of await Promise.all(answers)) assert.equal(text, 'Noted.');
  await finish(it);
  return { count: waitingWakes, grewMb };
}

function gate() {
  let release: () => void;
  const promise = new Promise<void>((resolve) => {
    release = resolve;
  });
  return { promise, release };
}

export async function drafts(folder: string) {
  const count = sized(300, 10_000);
  const it = await host(folder, { limits: { bounces: 0 }, model: () => says(`>>>#nowhere ${fresh(2000)}`) });
  const grew = growth();
  for (const _ of range(count)) {
    await it.say('Say it.');
    await it.framework.runUntilIdle();
  }
  const grewMb = grew(8);
  const { content } = await it.framework.executeToolCall('helper', 'drafts', { action: 'list' });
  assert.match(JSON.stringify(content), new RegExp(`${count - 20} older drafts`));
  await finish(it);
  return { count, grewMb };
}

/** `count` messages, each in a place of its own, after as many to warm up as fill what is kept in memory. */
async function places(folder: string, count: number, mostMb: number, fieldsOf, limits = {}) {
  const it = await host(folder, { limits });
  const visit = async (from, to) => {
    for (let index = from; index < to; index += 20) {
      await send(20, 20, (offset) => it.say('Hello?', fieldsOf(index + offset, it.port)));
      await it.framework.runUntilIdle();
    }
  };
  const warm = sized(200, 2000);
  await visit(0, warm);
  const grew = growth();
  await visit(warm, warm + count);
  assert.equal(it.seen.posts, warm + count);
  const grewMb = grew(mostMb);
  await finish(it);
  return { count, grewMb };
}

export const threads = (folder: string) =>
  places(folder, sized(500, 50_000), 3, (index) => ({ threadId: `t${index}` }));

export const privateConversations = (folder: string) =>
  places(
    folder,
    sized(500, 20_000),
    sized(3, 20),
    (index, port) => {
      port.register([{ id: `dm${index}`, label: `dm${index}`, private: true }]);
      return { channelId: `dm${index}` };
    },
    process.env.SOAK ? {} : { idleConversations: 100 },
  );

/** Calls a tool as the agent until it is refused. Returns how often it was not, and the refusal. */
async function untilRefused({ framework }, name: string, inputOf: (index: number) => object) {
  for (const count of range(1000)) {
    const { isError, content } = await framework.executeToolCall('helper', name, inputOf(count));
    if (isError) return { count, refusal: content[0].text };
  }
  assert.fail(`${name} was never refused`);
}

export async function schedulesAndApprovals(folder: string) {
  const input = z.object({ text: z.string() });
  const tools = [tool({ name: 'pay', description: 'Pays.', input, needsApproval: true, run: () => 'Paid.' })];
  const it = await host(folder, { tools });
  const grew = growth();
  const schedules = await untilRefused(it, 'schedule', (index) => ({
    action: 'set',
    name: `s${index}`,
    message: fresh(4000),
    every_seconds: 3600,
  }));
  const approvals = await untilRefused(it, 'pay', () => ({ text: fresh(100_000) }));
  assert.deepEqual([schedules.count, approvals.count], [50, 100]);
  assert.match(schedules.refusal, /limit/);
  assert.match(approvals.refusal, /waiting/);
  const grewMb = grew(20);
  await finish(it);
  return { grewMb };
}

export async function requestsInFlight(folder: string) {
  const count = sized(200, 1000);
  let inFlight = 0;
  let most = 0;
  const it = await host(folder, {
    async *model() {
      most = Math.max(most, ++inFlight);
      await setImmediate();
      inFlight--;
      yield* says('Noted.');
    },
  });
  const grew = growth();
  await Promise.all(
    range(count).map((index) => it.framework.ask('helper', fresh(1000), { conversation: `user ${index}` })),
  );
  assert.deepEqual([most, it.seen.requests], [64, count]);
  const grewMb = grew(40);
  await finish(it);
  return { count, grewMb };
}

export async function scriptBombs(folder: string) {
  const it = await host(folder, {
    agents: [{ name: 'helper', systemPrompt: '', enableTools: ['code_execution'] }],
  });
  const run = (code) => it.framework.executeToolCall('helper', 'code_execution', { action: 'run', code });
  const bomb = 'const kept = []; for (;;) kept.push("x".repeat(1e6) + kept.length, new Array(1e5).fill(0));';
  for (const { isError, content } of await Promise.all(range(4).map(() => run(bomb)))) {
    assert.ok(isError);
    assert.match(content[0].text, /memory/i);
  }
  assert.match((await run('return 6 * 7')).content[0].text, /42/);
  await finish(it);
}
