import {
  auditedTurn,
  type Contestant,
  type Conversation,
  MESSAGES_PER_TURN,
  type Runtime,
  timedTurn,
} from './script.ts';

// One contestant in a process of its own, so that no other pays for its garbage or its async hooks.

export type Order = { size: number; folder: string | undefined } | { sampleMs: number };

/** How far past its size a history may grow. */
const DRIFT = 0.1;

const contestant: Contestant = (await import(`./contestants/${process.argv[2]}.ts`)).default;
let runtime: Runtime | undefined;
let conversation: Conversation | undefined;
let onDisk = false;
let firstTurn = 0;
let turns = 0;

async function renew(runtime: Runtime): Promise<Conversation> {
  const audited = conversation !== undefined;
  // The last turn of the history is always a real one, so that what a library loads or caches is in place.
  conversation = await runtime.converse(Math.max(firstTurn - 1, 0));
  if (firstTurn > 0) await (audited ? timedTurn : auditedTurn)(conversation, firstTurn - 1);
  turns = firstTurn;
  return conversation;
}

/** The mean microseconds of the turns that fit in `ms`, of which there is at least one. */
async function sample(runtime: Runtime, ms: number): Promise<number> {
  const end = performance.now() + ms;
  let total = 0;
  let count = 0;
  do {
    let current = conversation;
    if (!current || turns > firstTurn * (1 + DRIFT)) {
      await current?.close?.();
      const start = performance.now();
      current = await renew(runtime);
      // Some libraries set a conversation up when it is made and some in its first turn, so both count.
      if (firstTurn === 0) total += performance.now() - start;
    }
    // A history that was just built is used up, so that the time to build it does not leave a sample of one turn.
    do {
      total += await timedTurn(current, turns++);
      count++;
    } while (total < ms && turns <= firstTurn * (1 + DRIFT));
    // On disk only timed turns count, or most samples would be too short to meet a checkpoint, and the median none.
  } while (onDisk ? total < ms : performance.now() < end);
  return (total * 1000) / count;
}

async function obey(order: Order): Promise<number> {
  if ('sampleMs' in order) {
    if (!runtime) throw new Error('A sample was asked for before a size.');
    return sample(runtime, order.sampleMs);
  }
  await conversation?.close?.();
  await runtime?.close?.();
  conversation = undefined;
  runtime = await contestant(order.folder);
  onDisk = order.folder !== undefined;
  firstTurn = order.size / MESSAGES_PER_TURN;
  return 0;
}

process.on('message', async (order: Order) => process.send?.(await obey(order)));
process.on('disconnect', () => process.exit());
