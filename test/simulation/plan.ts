import * as fc from 'fast-check';

export const AGENTS = ['helper', 'scribe'];

/** Two servers have a channel with one id. `dm` is registered as private, and `whisper` is only tagged so. */
export const PLACES = [
  'chat:general',
  'chat:random',
  'chat:general/t1',
  'chat:dm',
  'other:general',
  'other:whisper',
  'other:whisper/t1',
];

/** The private channel that a place is in, if it is in one. */
export const privateRoomOf = (place: string) => /^(chat:dm|other:whisper)/.exec(place)?.[0];

/** Each choice shrinks towards its first, so the plainest comes first. */
const weighted = <T>(...choices: [number, fc.Arbitrary<T>][]) =>
  fc.oneof({ withCrossShrink: true }, ...choices.map(([weight, arbitrary]) => ({ weight, arbitrary })));
const one = fc.constantFrom;
const rarely = (times: number) => fc.nat(times - 1).map((n) => n === times - 1);
const kind = (name: string, fields = {}) =>
  fc.record({ kind: fc.constant(name), ...fields }, { noNullPrototype: true });
const list = <T>(item: fc.Arbitrary<T>, maxLength: number) => fc.array(item, { maxLength, size: 'max' });

const place = weighted([1, fc.constant(PLACES[0])], [2, one(...PLACES)]);
const target = weighted([8, place], [1, one('#nowhere', '#general')]);
const seconds = one(1, 20, 600);
const index = fc.nat(7);

/** Time on the clock, or turns of the promise queue, which end between any two awaits of the runtime. */
const delay = weighted<{ ms: number } | { ticks: number }>(
  [2, one(0, 1, 700, 1500, 45_000).map((ms) => ({ ms }))],
  [3, fc.nat(150).map((ticks) => ({ ticks }))],
);

/** What the world does to the runtime. An `index` picks among whatever there is by then. */
const action = weighted(
  [12, kind('message', { place, ambient: rarely(4), long: rarely(3) })],
  [1, kind('duplicate', { index })],
  [2, kind('edit', { index })],
  [1, kind('delete', { index })],
  [2, kind('notice', { place })],
  [
    3,
    kind('ask', {
      index,
      own: rarely(3),
      steer: rarely(4),
      leaves: weighted([3, fc.constant(null)], [1, delay]),
    }),
  ],
  [1, kind('ask-again', { index })],
  [2, kind('branch', { index, how: one('fork', 'undo', 'switch') })],
  [1, kind('compact', { index })],
  [1, kind('abort', { index })],
  [1, kind('pause', { index, lasts: delay })],
  [3, kind('store-fault', { skip: fc.nat(6), how: one('fails', 'fails-applied', 'read-fails') })],
  [2, kind('crash', { down: one(0, 5000) })],
  [1, kind('restart', { down: one(0, 5000) })],
);

/** What the model does with a request. When these run out, it says something at once. */
const reply = weighted(
  [4, kind('say')],
  [1, kind('say-more')],
  [1, kind('publish-and-work', { target, lasts: delay, prose: rarely(2) })],
  [2, kind('say-to', { target })],
  [2, kind('skip', { seconds: fc.option(seconds, { freq: 2 }) })],
  [4, kind('work', { lasts: delay, prose: rarely(2) })],
  [2, kind('publish', { target, prose: rarely(2) })],
  [1, kind('send', { place, prose: rarely(2) })],
  [1, kind('resend', { place })],
  [1, kind('schedule', { seconds })],
  [1, kind('sleep', { seconds, prose: rarely(2) })],
  [1, kind('mute', { seconds, place })],
  [2, kind('fail', { how: one('retryable', 'fatal', 'permanent', 'stall', 'no-finish', 'too-long') })],
  [1, kind('refuse')],
  [1, kind('cut')],
);

const script = kind('script', { place, background: rarely(2), sleeps: one(0, 40_000) });

/** What a server does with a post. When these run out, it delivers at once. */
const fate = one('lands', 'lands', 'lands', 'refused', 'busy', 'vanishes', 'lands-unconfirmed', 'hangs');

const agent = fc.record({
  scope: one('rooms', 'rooms', 'channel', 'shared'),
  proseDelivery: one('live', 'live', 'final', 'turn-end'),
  smallWindow: rarely(3),
  summaries: one('quick', 'slow', 'failing'),
});

const plan = (replies: typeof reply) =>
  fc.record({
    agents: weighted([3, fc.tuple(agent)], [1, fc.tuple(agent, agent)]),
    ambient: one('defer', 'always', 'debounce'),
    echo: rarely(3),
    honoursKey: rarely(3),
    lastCheck: rarely(4),
    /** Unloads each idle conversation, and has one request in flight at a time. */
    cramped: rarely(3),
    /** Seeds how long each call of the store takes. With 0, no time at all. */
    jitter: fc.nat(9999),
    steps: list(fc.record({ after: delay, action }), 16),
    replies: list(fc.record({ after: delay, reply: replies }), 10),
    posts: list(fc.record({ after: delay, fate }), 5),
  });

const withScripts = plan(weighted([2, reply], [1, script]));
const withoutScripts = plan(reply);

/** A script needs a thread, which costs as much as many runs, so few seeds have any. */
export const plansFor = (seed: number) => (seed % 500 === 99 ? withScripts : withoutScripts);
