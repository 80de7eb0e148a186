import { describe, expect, it } from 'vitest';
import { trialsOf } from '../faults/trial.js';

const HEAP_MB = 192;
const timeout = process.env.SOAK ? 3_600_000 : 120_000;
const run = trialsOf(new URL('child.ts', import.meta.url), timeout);

describe.concurrent(`in a heap of ${HEAP_MB} MB`, { timeout }, () => {
  // At their whole size some need more heap: for a page of history with 20 MB rows, or for all of `intakeBytes`.
  it.for([
    ['a long life keeps the heap flat, and leaves nothing open after stop', 'soak'],
    ['10,000 wakes wait with large contexts, and the next is refused', 'waitingWakes'],
    ['an ambient backlog costs no memory', 'ambientBacklog'],
    ['texts of 1 MB are answered, and a larger one is refused', 'largeTexts'],
    ['images of 20 MB are answered, and a larger one is refused', 'largeImages', 256],
    ['a backlog of short messages with contexts of 1 MB is read', 'largeContexts'],
    ['huge tool results are shown cut, and not kept in memory', 'hugeResults', 256],
    ['endless text, reasoning and calls are cut', 'endlessResponses'],
    ['writes that come faster than they are stored are refused', 'unacknowledgedWrites', 256],
    ['asks wait up to the limit, and all are answered', 'asks'],
    ['drafts cost no memory', 'drafts'],
    ['answered threads cost no memory', 'threads'],
    ['idle conversations leave memory', 'privateConversations'],
    ['schedules and approvals stop at their limits', 'schedulesAndApprovals'],
    ['a crowd of conversations has 64 requests in flight', 'requestsInFlight'],
    ['scripts that eat memory end alone', 'scriptBombs'],
  ])('%s', async ([, trial, moreMb = 0]) => {
    // The checks are in the child, which fails with the first that does not hold.
    const { figures, stderr } = await run(trial, [
      `--max-old-space-size=${HEAP_MB + (process.env.SOAK ? moreMb : 0)}`,
      '--expose-gc',
    ]);
    if (process.env.SOAK) console.log(trial, JSON.stringify(figures));
    expect(stderr).toBe('');
  });
});
