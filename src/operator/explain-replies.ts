import type { Conversation } from '../agent/conversation.js';
import { listDrafts } from '../channels/drafts.js';
import { textOf } from '../core/blocks.js';
import { type Destination, destinationKey } from '../core/destination.js';
import type { Fate, Row } from '../core/records.js';
import { abridge, isBlank } from '../core/text.js';
import { reasonIn, SKIP_REPLY } from '../tools/skip-reply.js';
import type { ReadAccount, Reply, RequestAccount } from './explanation.js';
import { saidAt } from './history-pages.js';

/** One row can be large. */
const PAGE = 16;
/** A wake can be kept while any number of turns go by, so no walk from it is longer than this. */
const FARTHEST = 2000;
const EXCERPT = 200;

export const excerpt = (text: string): string => abridge(text, EXCERPT);

/** The rows from one position to another in either direction, whatever their branch. */
async function* walk(
  { runtime, scope }: Conversation,
  from: number,
  step: 1 | -1,
  to: number,
): AsyncGenerator<Row> {
  const count = Math.min((to - from) * step + 1, FARTHEST);
  for (let done = 0; done < count; done += PAGE) {
    const ends = [from + step * done, from + step * (Math.min(done + PAGE, count) - 1)];
    const rows = await runtime.store.rows(scope, Math.min(...ends), Math.max(...ends));
    yield* step > 0 ? rows : rows.toReversed();
  }
}

/** The rows of a turn lie together. */
async function* ofTurn(rows: AsyncIterable<Row>, turn: string): AsyncGenerator<Row> {
  for await (const row of rows) {
    if (row.turn !== turn) return;
    yield row;
  }
}

/** Follows a write from its row to what the model made of it. */
export class Aftermath {
  readonly #conversation: Conversation;
  readonly #read: ReadAccount;
  readonly #fate: Fate | undefined;
  /** The last row that can have to do with it. */
  readonly #end: number;

  constructor(conversation: Conversation, read: ReadAccount, fate: Fate | undefined) {
    this.#conversation = conversation;
    this.#read = read;
    this.#fate = fate;
    this.#end = fate?.end ?? conversation.watermarks.end;
  }

  /** If the turn that placed it failed, a later one carried it. The watermarks are those of its branch. */
  async request(
    marks: { consumed: number; answered: number },
    woke: boolean,
  ): Promise<RequestAccount | undefined> {
    const { position, turn } = this.#read;
    const later = walk(this.#conversation, position + 1, 1, this.#end);
    for await (const row of woke ? later : ofTurn(later, turn)) {
      if (row.kind !== 'response') continue;
      let round = 1;
      for await (const { kind } of ofTurn(walk(this.#conversation, row.position - 1, -1, 1), row.turn))
        if (kind === 'response') round++;
      return { turn: row.turn, round, returned: true };
    }
    return position <= marks.consumed ? { turn, returned: position <= marks.answered } : undefined;
  }

  async replies(request: RequestAccount | undefined, from: Destination | undefined): Promise<Reply[]> {
    const conversation = this.#conversation;
    const { position, turn: reader } = this.#read;
    const { end } = conversation.watermarks;
    const fate = this.#fate;
    const replies: Reply[] = [];
    const carrier = request?.turn ?? reader;
    const rows: Row[] = [];
    for await (const row of walk(conversation, position + 1, 1, end)) {
      if (row.turn === carrier) rows.push(row);
      else if (rows.length > 0 || carrier === reader) break;
    }
    replies.push(...(await this.#ofTurn(carrier, rows)));

    const settler = fate?.kind === 'turn' ? fate.turn : undefined;
    if (settler !== undefined && settler !== carrier) {
      const last = await Array.fromAsync(ofTurn(walk(conversation, this.#end, -1, position + 1), settler));
      replies.push(...(await this.#ofTurn(settler, last.reverse())));
    }
    if (from && fate?.kind === 'dropped' && fate.reason === 'answered' && !replies.some(reaches(from))) {
      for await (const row of walk(conversation, this.#end, -1, position + 1)) {
        const answer = (await this.#said(row)).filter(reaches(from));
        if (answer.length > 0) return [...replies, ...answer];
      }
    }
    return replies;
  }

  async #ofTurn(turn: string, rows: readonly Row[]): Promise<Reply[]> {
    const conversation = this.#conversation;
    const { posts, postParts, branch } = conversation;
    const replies: Reply[] = [];
    const results = rows.flatMap((row) => (row.kind === 'results' ? row.results : []));
    let prose = '';
    for (const row of rows) {
      if (row.kind !== 'response') continue;
      const origin = { turn, otherBranch: !branch.contains(row.position) || undefined } as const;
      replies.push(...(await this.#said(row)));
      prose = textOf(row.content) || prose;
      for (const call of row.content) {
        if (call.type !== 'tool-call') continue;
        const failed = results.some(({ id, isError }) => id === call.id && isError);
        if (call.name === SKIP_REPLY) prose = '';
        if (call.name === SKIP_REPLY && !failed)
          replies.push({ ...origin, kind: 'skipped', reason: reasonIn(call.input) });
        else replies.push({ ...origin, kind: 'called', tool: call.name, failed });
      }
    }
    for (const { id, to, reading, sent } of posts.values()) {
      if (reading?.turn !== turn || reading.position < this.#read.position) continue;
      replies.push({ turn, kind: 'sending', to, text: excerpt(postParts.get(id)?.[sent] ?? '') });
    }
    for (const { id, text, reason, detail, to, ...draft } of await listDrafts(conversation)) {
      if (draft.turn === turn && draft.at >= this.#read.at)
        replies.push({ turn, kind: 'draft', draft: id, text: excerpt(text), reason, detail, to });
    }
    const accountedFor = replies.some((reply) => 'text' in reply) || conversation.turn.value?.id === turn;
    if (!accountedFor && !isBlank(prose)) replies.push({ turn, kind: 'unsent', text: excerpt(prose) });
    return replies;
  }

  async #said({ kind, position, turn }: Row): Promise<Reply[]> {
    if (kind !== 'response') return [];
    const otherBranch = !this.#conversation.branch.contains(position) || undefined;
    return (await saidAt(this.#conversation, position))
      .filter(({ outside }) => !outside)
      .map(({ text, at, to, messageId }) => ({
        turn,
        otherBranch,
        kind: 'said',
        text: excerpt(text),
        at,
        to,
        messageId,
      }));
  }
}

/** Whether a reply was delivered to that destination, or with none to a caller or the host. */
export const reaches =
  (place: Destination | undefined) =>
  (reply: Reply): boolean =>
    reply.kind === 'said' && (reply.to && destinationKey(reply.to)) === (place && destinationKey(place));
