import { currentBranch, parkedBranches, SUMMARY_KIND } from '../agent/branches.js';
import type { Conversation } from '../agent/conversation.js';
import { writesAt } from '../context/history.js';
import { nextTick } from '../core/clock.js';
import { EarshotError } from '../core/errors.js';
import { type Row, saidKind, type Write } from '../core/records.js';
import { FORMAT } from './archive.js';

const PAGE = 256;

const line = (value: object) => `${JSON.stringify(value)}\n`;

/** A write's weight, the coalescer's mark and a `left-out` row's `through` mean something only in their own store. */
const portable = ({ weight: _, replaceable: __, ...write }: Write) => write;

function portableRow(row: Row): object {
  if (row.kind === 'write') return { ...row, write: portable(row.write) };
  return row.kind === 'left-out' ? { ...row, through: undefined } : row;
}

/** A conversation as it is now, line by line. Turns go on meanwhile, and `endNow` says how far they have got. */
export async function* exportLines(
  conversation: Conversation,
  endNow: () => Promise<number>,
): AsyncGenerator<string> {
  const { runtime, scope, pins } = conversation;
  const { state, end } = await snapshot(conversation);
  yield line(FORMAT);
  for await (const page of pages(conversation, 1, end)) {
    const said = await runtime.store.entries(
      scope,
      page.map(({ position }) => saidKind(position)),
    );
    let next = 0;
    for (const row of page) {
      const { position } = row;
      if (row.kind === 'left-out')
        for await (const write of writesOf(conversation, row))
          yield line({ type: 'write', write: portable(write) });
      yield line({ type: 'row', row: portableRow(row) });
      while (said[next]?.kind === saidKind(position))
        yield line({ type: 'said', position, said: said[next++]?.value });
    }
  }

  // What turns have read since the snapshot was still unread then.
  const exported = new Set<string>();
  const unread = (write: Write) =>
    write.content.length > 0 && exported.size < exported.add(write.id).size
      ? [line({ type: 'write', write: portable(write) })]
      : [];
  for await (const { write } of writesAt(conversation, { at: 'unread', order: 'oldest' }))
    yield* unread(write);
  const last = await endNow();
  if (last < end) throw incomplete('The conversation was erased.');
  for await (const page of pages(conversation, end + 1, last))
    for (const row of page) for await (const write of writesOf(conversation, row)) yield* unread(write);

  yield* state.map(line);
  for (const name of [...pins.keys()]) yield line({ type: 'pin', name, text: pins.get(name) });
  assertWhole(conversation);
  yield line({ type: 'end', rows: end });
}

/** The branches and summaries of one moment, the current branch first. */
async function snapshot(conversation: Conversation): Promise<{ state: object[]; end: number }> {
  const { runtime, scope, watermarks, epoch } = conversation;
  const { end } = watermarks;
  const branches = [currentBranch(conversation), ...(await parkedBranches(conversation))];
  const summaries = await runtime.store.entries(scope, [SUMMARY_KIND]);
  if (conversation.epoch !== epoch) return snapshot(conversation);
  const state = [
    ...summaries.map(({ value }) => ({ type: 'summary', summary: value })),
    ...branches.map((branch) => ({ type: 'branch', branch })),
  ];
  return { state, end };
}

async function* pages(conversation: Conversation, from: number, to: number): AsyncGenerator<Row[]> {
  const { runtime, scope, journal } = conversation;
  for (let first = from; first <= to; first += PAGE) {
    assertWhole(conversation);
    await journal.commit();
    yield await runtime.store.rows(scope, first, Math.min(to, first + PAGE - 1));
    await nextTick();
  }
}

async function* writesOf(conversation: Conversation, row: Row): AsyncGenerator<Write> {
  if (row.kind === 'write') yield row.write;
  if (row.kind !== 'left-out') return;
  for await (const { write } of writesAt(conversation, { at: row.position, order: 'oldest' })) yield write;
}

const incomplete = (why: string) =>
  new EarshotError('aborted', `The export is not complete. Throw it away. ${why}`);

function assertWhole({ halted }: Conversation): void {
  if (halted.reason) throw incomplete(halted.reason.message);
}
