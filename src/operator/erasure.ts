import type { Answer } from '../agent/asks.js';
import { forgetSummaries } from '../agent/branches.js';
import type { Conversation } from '../agent/conversation.js';
import { ANSWER_KIND } from '../agent/state.js';
import { discardDraft, listDrafts } from '../channels/drafts.js';
import { cancelBatch } from '../coalescer/cancel-batch.js';
import { isRecalled, matches, RECALLED, rowAt } from '../context/history.js';
import { historyId, parseHistoryId } from '../context/history-ids.js';
import { type Block, textBlock, textOf } from '../core/blocks.js';
import { inheritedLocus, type Locus, locusKey } from '../core/destination.js';
import { EarshotError } from '../core/errors.js';
import { type Row, type Said, saidKind, type Write } from '../core/records.js';
import { wordsOf } from '../core/search.js';
import type { FoundWrite } from '../core/store.js';
import { quoted } from '../core/text.js';
import type { Scripts } from '../scripts/scripts.js';
import { roundKey } from '../tools/call.js';
import { dropWake } from '../wake/scheduler.js';
import { withdrawErased } from './approvals.js';
import { saidAt } from './history-pages.js';

export type Target = { id: string } | { messageId: string; channelId?: string | undefined };

type RowOf<Kind> = Extract<Row, { kind: Kind }>;

const ERASED = '[erased]';

/** A message and its edits. A server's ids are unique only within a channel. */
async function versionsOf(
  { runtime, scope }: Conversation,
  { messageId, channelId }: Exclude<Target, { id: string }>,
): Promise<FoundWrite[]> {
  const found = (await runtime.store.find(scope, { messageId })).filter(
    ({ write }) =>
      write.messageId === messageId && (channelId === undefined || write.channel?.to.channelId === channelId),
  );
  const channels = new Set(
    found.map(({ write }) => `${write.channel?.to.serverId} ${write.channel?.to.channelId}`),
  );
  if (channels.size <= 1) return found;
  throw new EarshotError(
    'invalid-input',
    `Nothing was erased: several channels have a message ${quoted(messageId)}. Give its channelId, or its id from history.list.`,
  );
}

/** Whether this has a passage as the history tools show it, or as a script prints that inside JSON. */
function quotes(content: readonly Block[], id: string): boolean {
  const text = textOf(content);
  return text.includes(RECALLED) && ['\n', '\\n'].some((start) => text.includes(`${start}id ${id} `));
}

/** All that has to go with one message. It is found first and then changed in one commit. */
export class Erasure {
  readonly #conversation: Conversation;
  readonly #writes = new Map<string, FoundWrite>();
  readonly #rows = new Map<number, RowOf<'response' | 'results'>>();
  readonly #said: [position: number, Said][] = [];
  readonly #responses: RowOf<'response'>[] = [];
  /** The ids under which the history tools may have shown it. */
  readonly #ids: string[] = [];

  constructor(conversation: Conversation) {
    this.#conversation = conversation;
  }

  async add(target: Target): Promise<void> {
    if ('id' in target) await this.#addId(target.id);
    else this.#addWrites(await versionsOf(this.#conversation, target));
  }

  #addWrites(found: readonly FoundWrite[]): void {
    for (const each of found) {
      this.#writes.set(each.write.id, each);
      this.#ids.push(historyId.write(each.write.id));
    }
  }

  async #addId(id: string): Promise<void> {
    const conversation = this.#conversation;
    const ref = parseHistoryId(id);
    if (!ref)
      throw new EarshotError(
        'invalid-input',
        `Nothing was erased: ${quoted(id)} is not an id from history.list.`,
      );
    if (ref.kind === 'write') {
      this.#addWrites(await conversation.runtime.store.find(conversation.scope, { id: ref.id }));
      return;
    }
    if (ref.kind === 'said') {
      const said = (await saidAt(conversation, ref.position)).find(({ id }) => id === ref.key);
      if (said?.outside) await this.#addSaid(ref.position, said);
      if (!said || said.outside) return;
    }
    const row = await rowAt(conversation, ref.position);
    const index = ref.kind === 'row' ? ref.index : undefined;
    if (row?.kind === 'write') await this.#addId(historyId.write(row.write.id));
    else if (row?.kind === 'response') await this.#addResponse(row);
    else if (row?.kind === 'results')
      for (const at of row.results.keys()) if (at === (index ?? at)) this.#addResult(row, at);
  }

  async #addResponse(row: RowOf<'response'>): Promise<void> {
    const conversation = this.#conversation;
    const { position, turn } = row;
    this.#responses.push(row);
    this.#ids.push(historyId.row(position));
    const calls = row.content.flatMap((block): Block | [] =>
      block.type === 'tool-call' ? { type: block.type, id: block.id, name: block.name, input: {} } : [],
    );
    this.#rows.set(position, { ...row, content: [textBlock(ERASED), ...calls] });
    for (const said of await saidAt(conversation, position))
      if (!said.outside) await this.#addSaid(position, said);
    if (conversation.agent.config.proseDelivery !== 'turn-end') return;
    // Its later rounds went out in the same post.
    for (
      let next = await rowAt(conversation, position + 1);
      next?.turn === turn;
      next = await rowAt(conversation, next.position + 1)
    )
      if (next.kind === 'response') return this.#addResponse(next);
  }

  async #addSaid(position: number, said: Said): Promise<void> {
    const { messageId, to } = said;
    this.#said.push([position, said]);
    if (messageId !== undefined)
      this.#addWrites(await versionsOf(this.#conversation, { messageId, channelId: to?.channelId }));
  }

  #addResult(stored: RowOf<'results'>, index: number, text = ERASED): void {
    const known = this.#rows.get(stored.position);
    const row = known?.kind === 'results' ? known : stored;
    const results = row.results.map((result, at) =>
      at === index ? { ...result, content: [textBlock(text)] } : result,
    );
    this.#rows.set(row.position, { ...row, results });
    this.#ids.push(historyId.result(row.position, index));
  }

  /**
   * What the history tools have quoted of it, in their own results or through a script. The list grows as it is
   * read, since they quote each other.
   */
  async #addQuotes(): Promise<void> {
    const conversation = this.#conversation;
    const unread = await this.#unread([...conversation.wakes.values()].flatMap(({ locus }) => locus ?? []));
    for (const id of this.#ids) {
      const writes = [...unread];
      for await (const { of } of matches(conversation, `${RECALLED} ${id}`, [[1, Infinity]])) {
        if ('write' in of) writes.push(of.write);
        if (!('kind' in of) || of.kind !== 'results') continue;
        for (const [index, result] of of.results.entries()) {
          const known = this.#ids.includes(historyId.result(of.position, index));
          if (!known && quotes(result.content, id))
            this.#addResult(of, index, isRecalled(result) ? `${RECALLED} ${ERASED}` : ERASED);
        }
      }
      for (const write of writes)
        if (write.source === 'push' && !this.#writes.has(write.id) && quotes(write.content, id))
          await this.#addId(historyId.write(write.id));
    }
  }

  /** The writes that wait for a turn in one of these places, without the ambient ones. */
  async #unread(loci: readonly Locus[]): Promise<Write[]> {
    const { runtime, scope } = this.#conversation;
    const lanes = [...new Set(loci.map(locusKey))];
    const { direct } = await runtime.store.unread(scope, { lanes, directWeight: Infinity, backlogWeight: 0 });
    return direct.map(({ write }) => write);
  }

  async carryOut(scripts: Scripts): Promise<boolean> {
    const conversation = this.#conversation;
    const { journal, scope, wakes, asks } = conversation;
    if (this.#writes.size + this.#rows.size + this.#said.length === 0) return false;
    const drafts = await this.#drafts();
    for (const id of drafts) await this.#addBounces(id);
    await this.#addQuotes();
    const answers = await this.#answers();
    for (const id of this.#writes.keys()) await cancelBatch(conversation, id);
    const positions = [
      ...this.#rows.keys(),
      ...[...this.#writes.values()].flatMap(({ position }) => position ?? []),
    ];
    if (positions.length > 0) {
      await forgetSummaries(
        conversation,
        positions.reduce((a, b) => Math.min(a, b)),
      );
      conversation.rewritten('erasure');
    }

    for (const id of this.#writes.keys()) {
      const wake = wakes.get(id);
      if (wake?.ask) asks.reject(wake, new EarshotError('aborted', 'The input of the ask was erased.'));
      else if (wake) dropWake(conversation, wake, 'gone');
      journal.stage({ op: 'erase', scope, id });
    }
    for (const row of this.#rows.values()) journal.stage({ op: 'replace', scope, row });
    for (const [position, { id }] of this.#said) journal.delete(saidKind(position), id);
    for (const id of drafts) discardDraft(conversation, id);
    for (const [key, answer] of answers) journal.put(ANSWER_KIND, key, { ...answer, text: ERASED });
    const erased = (key: string) =>
      this.#responses.some(({ turn, position }) => key.startsWith(roundKey(turn, position - 1)));
    scripts.erase(conversation, erased);
    withdrawErased(conversation, erased);
    await journal.commit();
    return true;
  }

  /** The drafts that were held of the responses. */
  async #drafts(): Promise<string[]> {
    if (this.#responses.length === 0) return [];
    const heldOf = (text: string, at: number) =>
      this.#responses.some((row) => {
        const words = wordsOf(row.content);
        return at >= row.at && (words.includes(text) || words.includes(JSON.stringify(text)));
      });
    return (await listDrafts(this.#conversation))
      .filter(({ text, at }) => heldOf(text, at))
      .map(({ id }) => id);
  }

  /** A bounce notice quotes the beginning of its draft. */
  async #addBounces(draft: string): Promise<void> {
    const mention = `is held as draft ${draft}:`;
    const writes = await this.#unread(this.#responses.map(({ locus }) => inheritedLocus(locus)));
    for await (const { of } of matches(this.#conversation, mention, [[1, Infinity]]))
      if ('write' in of) writes.push(of.write);
    for (const { id, source, content } of writes)
      if (source === 'notice' && textOf(content).includes(mention)) await this.#addId(historyId.write(id));
  }

  /** The answers, kept for repeated asks, that have what was said as whole lines. */
  async #answers(): Promise<[string, Answer][]> {
    const { runtime, scope } = this.#conversation;
    const texts = this.#said.flatMap(([, { to, text }]) => (to ? [] : `\n${text}\n`));
    if (texts.length === 0) return [];
    return (await runtime.store.entries(scope, [ANSWER_KIND]))
      .map(({ key, value }): [string, Answer] => [key, value as Answer])
      .filter(([, answer]) => texts.some((text) => `\n${answer.text}\n`.includes(text)));
  }
}
