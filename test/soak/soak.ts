import assert from 'node:assert/strict';
import { createHook } from 'node:async_hooks';
import { getEventListeners } from 'node:events';
import { existsSync, readdirSync, readlinkSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { calls, host, range, says } from '../faults/host.js';
import { liveMb, sized } from './measure.js';

const MESSAGES = sized(20_000, 1_000_000);
const WAVE = 200;
const SAMPLES = 10;
const PEOPLE = sized(50, 3000);

/** Follows what could outlive a stop, timers that keep no process alive included. */
function watchResources() {
  const open = new Map<number, string>();
  createHook({
    init(id, type) {
      if (/^(Timeout|WORKER|PROCESSWRAP|FSEVENTWRAP|STATWATCHER|TCP.*WRAP|MESSAGEPORT)$/.test(type))
        open.set(id, type);
    },
    destroy: (id) => void open.delete(id),
  }).enable();
  return open;
}

const listeners = () => process.eventNames().map((name) => [name, process.listenerCount(name)]);

function filesIn(folder: string) {
  if (process.platform !== 'linux') return [];
  const links = readdirSync('/proc/self/fd').map((fd) => `/proc/self/fd/${fd}`);
  return links.filter((link) => existsSync(link) && readlinkSync(link).startsWith(folder));
}

export async function soak(folder: string) {
  const resources = watchResources();
  const listening = listeners();
  const { signal } = new AbortController();
  /** The places that have asked for the agent and had no post since. */
  const waiting = new Set<string>();
  const counts = { messages: 0, addressed: 0, edits: 0, asks: 0, timers: 0, scripts: 0 };
  const { framework, port, say, seen } = await host(folder, {
    agents: [{ name: 'helper', systemPrompt: '', contextTokens: 20_000, enableTools: ['code_execution'] }],
    logger: undefined,
    limits: { unpromptedTurns: 1_000_000, idleConversations: sized(10, 1000) },
    onPost: ({ channelId, threadId }) => waiting.delete(`${channelId} ${threadId}`),
    model({ messages, purpose }) {
      const last = JSON.stringify(messages.at(-1));
      if (purpose !== 'turn' || messages.at(-1).role === 'tool') return says('Noted.');
      if (last.includes('Sleep on it.')) return calls('skip_reply', { wake_in_seconds: 3600 });
      if (last.includes('Work it out.'))
        return calls('code_execution', { action: 'run', code: 'return 6 * 7' });
      return says('Noted.');
    },
  });
  framework.on('turn:started', ({ reason }) => {
    if (reason.includes('schedule')) counts.timers++;
  });
  framework.on('tool:finished', ({ tool, isError }) => {
    if (tool === 'code_execution' && !isError) counts.scripts++;
  });
  port.register(range(PEOPLE).map((index) => ({ id: `dm${index}`, label: `dm${index}`, private: true })));

  function message(number: number) {
    const text = `Message ${number}, about the build that failed last night.`;
    counts.messages++;
    if (number % 50 === 0) {
      counts.addressed++;
      const turn = number / 50;
      const place = [
        { channelId: 'general' },
        { channelId: 'support', threadId: `t${turn}` },
        { channelId: `dm${Math.floor(turn / 3) % PEOPLE}` },
      ][turn % 3];
      waiting.add(`${place.channelId} ${place.threadId}`);
      return say(text, place);
    }
    const fields = { tags: ['chat:ambient', 'chat:from-human'], author: { id: `u${number}`, name: 'bob' } };
    if (number % 10 < 8) return say(text, { ...fields, threadId: number % 2 ? `t${number}` : undefined });
    const key = `m${Math.floor(number / 10)}`;
    if (number % 10 === 9) counts.edits++;
    return say(text, { ...fields, messageId: key, eventId: `e${number}`, coalesce: { key } });
  }

  const heapMb: number[] = [];
  for (let wave = 0; wave < MESSAGES / WAVE; wave++) {
    for (const receipt of await Promise.all(range(WAVE, wave * WAVE).map(message)))
      assert.ok(receipt.accepted, receipt.reason);
    const conversation = `user${wave}`;
    const input = wave % 100 === 0 ? 'Work it out.' : wave % 2 ? 'Sleep on it.' : 'Hello.';
    await framework.ask('helper', input, { conversation, id: 'first', signal });
    counts.asks++;
    await framework.schedule('helper', {
      name: `r${wave % 20}`,
      message: 'Look.',
      at: Date.now() + 5,
      channel: '#general',
    });
    await framework.runUntilIdle();
    await setImmediate();
    assert.deepEqual([...waiting], []);
    if (counts.messages % (MESSAGES / SAMPLES) === 0) heapMb.push(liveMb());
  }
  assert.ok(counts.timers > 0 && counts.scripts > 0, JSON.stringify(counts));
  assert.ok([...resources.values()].includes('Timeout'));
  await framework.stop();
  // Node reports a closed handle a turn or two of its loop later.
  for (const _ of range(5)) await setImmediate();

  assert.deepEqual([...seen.errors], []);
  assert.deepEqual([...resources.values()], []);
  assert.deepEqual(listeners(), listening);
  assert.deepEqual(getEventListeners(signal, 'abort'), []);
  assert.deepEqual(filesIn(folder), []);
  const settled = heapMb.slice(SAMPLES / 2 - 1);
  assert.ok(Math.max(...settled) - settled[0] < 2, `the heap grew: ${heapMb.join(', ')} MB`);
  return { ...counts, requests: seen.requests, posts: seen.posts, heapMb };
}
