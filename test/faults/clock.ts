import assert from 'node:assert/strict';
import { ManualClock } from 'earshot/testing';
import { calls, host, says } from './host.js';

const MINUTE = 60_000;
const DAY = 24 * 60 * MINUTE;
const YEAR = 365 * DAY;

/** As with a system's clock, a jump changes the time of day and leaves timers running as they were. */
class JumpingClock extends ManualClock {
  #offset = 0;

  override now() {
    return super.now() + this.#offset;
  }

  jump(ms: number) {
    this.#offset += ms;
  }
}

async function jumping(folder: string, options = {}) {
  const clock = new JumpingClock();
  return { clock, ...(await host(folder, { clock, ...options })) };
}

export async function scheduleOverJumps(folder: string) {
  const { clock, framework, seen } = await jumping(folder);
  await framework.schedule('helper', {
    name: 'check',
    message: 'Check.',
    everyMs: 10 * MINUTE,
    channel: '#general',
  });
  clock.jump(YEAR);
  await clock.advance(10 * MINUTE);
  assert.equal(seen.posts, 1);
  clock.jump(-30 * MINUTE);
  await clock.advance(39 * MINUTE);
  assert.equal(seen.posts, 1);
  await clock.advance(MINUTE);
  assert.equal(seen.posts, 2);
  await framework.stop();
}

export async function timerAfterJumpForward(folder: string) {
  const rounds = [calls('skip_reply', { wake_in_seconds: 5 })];
  const { clock, framework, seen, say } = await jumping(folder, {
    model: () => rounds.shift() ?? says('Now.'),
  });
  await framework.schedule('helper', { name: 'daily', message: 'Check.', everyMs: DAY, channel: '#support' });
  clock.jump(2 * DAY);
  await say('Remind me in five seconds.');
  await clock.advance(5000);
  assert.equal(seen.posts, 2);
  await framework.stop();
}

export async function wakeOverJumpBack(folder: string) {
  const gate = { policies: [{ name: 'calm', match: { channel: 'support' }, behavior: { debounce: 5000 } }] };
  const { clock, framework, seen, say } = await jumping(folder, { gate });
  await framework.pause('helper');
  await say('Anybody there?');
  await say('Or here?', { channelId: 'support' });
  clock.jump(-DAY);
  await framework.resume('helper');
  await clock.advance(5000);
  assert.equal(seen.posts, 2);
  await framework.stop();
}

export async function restartOverJumpBack(folder: string) {
  const { clock, framework, say } = await jumping(folder);
  await framework.pause('helper');
  await say('Anybody there?', { channelId: 'support', tags: ['chat:dm'] });
  await framework.stop();
  clock.jump(-DAY);
  const next = await host(folder, { clock });
  await next.framework.resume('helper');
  await clock.advance(0);
  assert.equal(next.seen.posts, 1);
  await next.framework.stop();
}

/** The first request goes wrong as `first` does, the clock is set back, and the answer is due `ms` later. */
const recoversOverJumpBack = (ms: number, first: () => Promise<never>) => async (folder: string) => {
  const { clock, framework, seen, say } = await jumping(folder, {
    async *model() {
      if (seen.requests === 1) await first();
      yield* says('Here.');
    },
  });
  await say('Anybody there?');
  await clock.advance(0);
  clock.jump(-DAY);
  await clock.advance(ms);
  assert.equal(seen.posts, 1);
  await framework.stop();
};

export const backOffOverJumpBack = recoversOverJumpBack(1000, () => Promise.reject(new Error('No.')));
export const silenceOverJumpBack = recoversOverJumpBack(5 * MINUTE, () => new Promise(() => {}));

export async function guardOverJumpBack(folder: string) {
  const { clock, framework, seen } = await jumping(folder, { limits: { unpromptedTurns: 1 } });
  const push = (eventId) =>
    framework.push('helper', { eventId, channelId: '#general', content: 'A build failed.' });
  clock.jump(YEAR);
  await push('first');
  await clock.advance(0);
  clock.jump(-YEAR);
  await push('second');
  await clock.advance(60 * MINUTE);
  assert.equal(seen.posts, 2);
  await framework.stop();
}
