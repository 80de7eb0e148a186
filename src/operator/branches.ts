import { z } from 'zod';
import { clip } from '../agent/branch.js';
import {
  type BranchRecord,
  currentBranch,
  enterBranch,
  nextBranchName,
  parkedBranch,
  parkedBranches,
  summaryUpTo,
} from '../agent/branches.js';
import type { Conversation } from '../agent/conversation.js';
import { EarshotError } from '../core/errors.js';
import { plural, quoted } from '../core/text.js';
import { validate } from '../core/validate.js';
import { dropDoneWakes } from '../wake/scheduler.js';
import { between, type OperatorParts } from './between.js';
import { checkConversation } from './conversation-key.js';

export interface BranchInfo {
  name: string;
  current: boolean;
  /** The position of its last row, or 0. */
  last: number;
  parent?: string;
  /** The last row that it shares with its parent. */
  forkedAt?: number;
}

interface Where {
  /** The main conversation by default. */
  conversation?: string;
}

export interface ForkOptions extends Where {
  /** The position of the last row to keep: by default the newest. A call keeps its results. */
  at?: number;
  name?: string;
}

export interface UndoOptions extends Where {
  /** 1 by default. */
  turns?: number;
}

const UNCHANGED = 'The branch was not changed';

const where = z.strictObject({ conversation: z.string().optional() });
const forkOptions = where.extend({
  at: z.int().min(0).optional(),
  name: z
    .string()
    .regex(/^[^~].{0,99}$/, 'expected up to 100 characters that do not begin with "~"')
    .optional(),
});
const undoOptions = where.extend({ turns: z.int().min(1).default(1) });

const wrong = (why: string) => new EarshotError('invalid-input', `${UNCHANGED}: ${why}.`);

/** The branches of a conversation. Each change waits for the running turn to end. None sends or unsends anything. */
export class Branches {
  readonly #parts: OperatorParts;

  constructor(parts: OperatorParts) {
    this.#parts = parts;
  }

  /** Goes on from a new branch that has the current one's rows up to `at`. */
  async fork(agent: string, options: ForkOptions = {}): Promise<BranchInfo> {
    const { conversation: key, at, name } = validate(forkOptions, options, 'invalid-input', UNCHANGED);
    return between(this.#parts, agent, key, async (conversation) => {
      const { branch } = conversation;
      if (name === branch.name || (name && (await parkedBranch(conversation, name))))
        throw wrong(`there is a branch named ${quoted(name)} already`);
      if (at && !branch.contains(at)) throw wrong(`the current branch has no row at position ${at}`);
      return fork(conversation, await endOfRound(conversation, at ?? branch.last), name, 'fork');
    });
  }

  /** Goes on from a new branch that lacks the last turns, with the messages that they read. */
  async undo(agent: string, options: UndoOptions = {}): Promise<BranchInfo> {
    const { conversation: key, turns } = validate(undoOptions, options, 'invalid-input', UNCHANGED);
    return between(this.#parts, agent, key, async (conversation) => {
      const undone = new Set<string>();
      for await (const { turn, position } of conversation.branch.rowsBackward()) {
        if (undone.size === turns && !undone.has(turn))
          return fork(conversation, position, undefined, 'undo');
        undone.add(turn);
      }
      if (undone.size < turns) throw wrong(`the current branch has ${plural(undone.size, 'turn')}`);
      return fork(conversation, 0, undefined, 'undo');
    });
  }

  async switch(agent: string, name: string, options: Where = {}): Promise<BranchInfo> {
    const { conversation: key } = validate(where, options, 'invalid-input', UNCHANGED);
    return between(this.#parts, agent, key, async (conversation) => {
      if (name === conversation.branch.name) return describeBranch(currentBranch(conversation), true);
      const target = await parkedBranch(conversation, String(name));
      if (!target)
        throw wrong(`there is no branch named ${quoted(String(name))}. branches.list has their names`);
      return leaveFor(conversation, target, 'switch');
    });
  }

  /** The current one comes first. */
  async list(agent: string, options: Where = {}): Promise<BranchInfo[]> {
    const { agents, directory } = this.#parts;
    const { conversation: key } = validate(where, options, 'invalid-input', 'No branches were listed');
    return directory.read(agents.get(agent), checkConversation(key), async (conversation) => {
      const parked = await parkedBranches(conversation);
      return [
        describeBranch(currentBranch(conversation), true),
        ...parked.map((record) => describeBranch(record, false)),
      ];
    });
  }
}

async function endOfRound({ branch }: Conversation, position: number): Promise<number> {
  for await (const next of branch.rows(position + 1, position + 1))
    if (next.kind === 'results') return next.position;
  return position;
}

async function fork(
  conversation: Conversation,
  at: number,
  name: string | undefined,
  reason: 'fork' | 'undo',
): Promise<BranchInfo> {
  const parent = currentBranch(conversation);
  const { from, kept, ready, summary: newest } = parent.window;
  const summary = await summaryUpTo(conversation, newest, at);
  const inView = summary === newest && at >= from;
  const window = {
    ...parent.window,
    summary,
    ready: ready && summary === newest && ready.summary.through <= at ? ready : undefined,
    from: inView ? from : (summary?.through ?? 0) + 1,
    kept: inView ? kept : [],
  };
  const child = {
    name: name ?? nextBranchName(conversation),
    parent: parent.name,
    forkedAt: at,
    ranges: clip(parent.ranges, 1, at),
    consumed: Math.min(parent.consumed, at),
    answered: Math.min(parent.answered, at),
    window,
  };
  return leaveFor(conversation, child, reason);
}

function leaveFor(
  conversation: Conversation,
  target: BranchRecord,
  reason: 'fork' | 'undo' | 'switch',
): BranchInfo {
  // A post counts only on its own branch, so what has been answered here must not be judged over there.
  dropDoneWakes(conversation);
  conversation.refusals.reset();
  enterBranch(conversation, target, reason);
  return describeBranch(target, true);
}

export function describeBranch(
  { name, ranges, parent, forkedAt }: BranchRecord,
  current: boolean,
): BranchInfo {
  return { name, current, last: ranges.at(-1)?.[1] ?? 0, ...(parent !== undefined && { parent, forkedAt }) };
}
