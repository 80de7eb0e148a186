import { setImmediate as hop } from 'node:timers/promises';
import { ManualClock } from 'earshot/testing';
import * as fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';

afterEach(() => vi.useRealTimers());

test('timers fire at their time, ties in order of arming, and cancelled ones never', async () => {
  const plans = fc.array(fc.record({ ms: fc.nat(20), cancelled: fc.boolean() }), {
    maxLength: 60,
    size: 'max',
  });
  await fc.assert(
    fc.property(plans, async (plans) => {
      const clock = new ManualClock(0);
      const fired = [];
      const timers = plans.map((plan, id) => ({
        ...plan,
        id,
        cancel: clock.after(plan.ms, () => fired.push([id, clock.now()])),
      }));
      for (const timer of [...timers, ...timers]) if (timer.cancelled) timer.cancel();
      await clock.advance(15);

      const live = timers.filter(({ cancelled }) => !cancelled).sort((a, b) => a.ms - b.ms);
      expect(fired).toEqual(live.filter(({ ms }) => ms <= 15).map(({ id, ms }) => [id, ms]));
      expect(clock.pending).toBe(live.length - fired.length);
      expect(clock.now()).toBe(15);
    }),
    { seed: 1 },
  );
});

test.each(['real', 'fake'])('work settles before, between and after timers under %s timers', async (kind) => {
  const immediate = setImmediate;
  if (kind === 'fake') vi.useFakeTimers();
  const clock = new ManualClock(0);
  const woke = [];
  const busy = async () => {
    for (let i = 0; i < 20; i++) await new Promise((resolve) => immediate(resolve));
  };
  void (async () => {
    for (;;) {
      await busy();
      woke.push(clock.now());
      await new Promise((resolve) => clock.after(10, resolve));
    }
  })();
  await clock.advance(20);
  expect(woke).toEqual([0, 10, 20]);
});

test('a week of timers, one a minute, takes one call', async () => {
  const clock = new ManualClock();
  let ticks = 0;
  const tick = () => clock.after(60_000, () => ++ticks && tick());
  tick();
  await clock.advance(7 * 86_400_000);
  expect(ticks).toBe(7 * 1440);
  expect(new Date(clock.now()).toISOString()).toBe('2027-01-11T09:00:00.000Z');
});

test('overlapping advances add up, even while something polls without end', async () => {
  const clock = new ManualClock(0);
  let polling = true;
  void (async () => {
    while (polling) await hop();
  })();
  await Promise.all([clock.advance(5), clock.advance(7)]);
  polling = false;
  expect(clock.now()).toBe(12);
});

test('a timer that throws fails the advance, and the clock goes on', async () => {
  const clock = new ManualClock(0);
  clock.after(1, () => expect.unreachable('boom'));
  await expect(clock.advance(5)).rejects.toThrow('boom');
  await clock.advance(5);
  expect(clock.now()).toBe(6);
});

test.each([NaN, 2 ** 31, Infinity, undefined])('a delay of %s arms nothing', (ms) => {
  const clock = new ManualClock();
  expect(() => clock.after(ms, () => {})).toThrow('No timer was armed');
  expect(clock.pending).toBe(0);
});

test('time does not run backwards or start nowhere', async () => {
  await expect(new ManualClock().advance(-1)).rejects.toThrow('cannot advance');
  expect(() => new ManualClock('soon')).toThrow('cannot start at soon');
});
