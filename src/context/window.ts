import type { Conversation } from '../agent/conversation.js';
import type { Summary } from '../agent/state.js';
import type { Block, Message } from '../core/blocks.js';
import { destinationKey } from '../core/destination.js';
import type { Row, RowBody } from '../core/records.js';
import { FROM_SELF, hasTag } from '../core/tags.js';
import { type Item, Selection } from './move.js';
import { PINNED, type Rendered, render, renderNotice, renderSummary, type Style } from './render.js';
import { repaired } from './repair.js';
import { Transcript } from './transcript.js';

const OUT_OF_VIEW = renderNotice('[earlier history] Older rows of this conversation are out of view.');

/** Of a large row, nothing but what is shown needs to stay in memory. */
function emptied(row: Row): Row {
  if (row.kind === 'write') return { ...row, write: { ...row.write, content: [], context: undefined } };
  return row.kind === 'results' ? { ...row, results: [] } : row;
}

/**
 * The part of a conversation's timeline that requests show, rendered once. Rows are appended through it, so
 * each request begins with the one before until the window moves.
 */
export class ContextWindow {
  readonly style: Style;
  readonly #conversation: Conversation;
  #rows: Item[] = [];
  #items = new Map<number, Item>();
  #transcript = new Transcript();
  /** The rows that a starting turn is for, until its first request. */
  #recalled: readonly number[] = [];
  /** The latest row of each source of context, while the window shows it. */
  readonly contexts = new Map<string, { position: number; content: readonly Block[] }>();
  /** The key of the place where the model takes its plain text to go. */
  addressee: string | undefined;
  /** The position of the last write, or 0 if the agent's own words came after it. */
  lastNews = 0;
  /** The text of the last row, if that is a notice. */
  lastNotice: string | undefined;

  private constructor(conversation: Conversation, style: Style) {
    this.#conversation = conversation;
    this.style = style;
  }

  /** Reads back from the newest row, and no further than a window could hold, however long the history is. */
  static async load(conversation: Conversation, style: Style): Promise<ContextWindow> {
    const { branch } = conversation;
    const { from, kept } = conversation.window.value;
    const window = new ContextWindow(conversation, style);
    const loaded: [Row, Rendered][] = [];
    let tokens = 0;
    for await (const row of branch.rowsBackward(from)) {
      const rendered = window.render(row);
      loaded.push([emptied(row), rendered]);
      tokens += rendered.tokens;
      if (tokens > 2 * style.room) break;
    }
    for (const position of kept.toReversed()) {
      for await (const row of branch.rows(position, position))
        loaded.push([emptied(row), window.render(row)]);
    }
    window.#rebuild(loaded.reverse().map(([row, rendered]) => window.#read(row, rendered)));
    return window;
  }

  get tokens(): number {
    return this.#transcript.tokens;
  }

  /** Its rows, oldest first. */
  get rows(): readonly Item[] {
    return this.#rows;
  }

  /** A stored row as the model sees it. */
  render(row: Row): Rendered {
    return render(repaired(row, this.#conversation.window.value.repairs), this.style, row.position);
  }

  /** Adds a row to the end of the timeline, and returns its position. */
  append(
    body: RowBody,
    turn: string,
    rendered = render(body, this.style, this.#conversation.watermarks.end + 1),
  ): number {
    const { watermarks, journal, scope, runtime } = this.#conversation;
    const last = this.#rows.at(-1);
    const joins = rendered.role === 'user' && last?.role === 'user' && last.position > watermarks.consumed;
    const row: Row = { ...body, position: watermarks.extend(), turn, at: runtime.clock.now() };
    if (joins) row.joins = true;
    journal.stage({ op: 'append', scope, row });
    this.#show(this.#read(row, rendered));
    return row.position;
  }

  /** Brings back the writes at `positions` that a move pushed out, as far as a window could hold them. */
  async recall(positions: readonly number[]): Promise<void> {
    this.#recalled = positions;
    const missing = new Set(positions.filter((position) => !this.#items.has(position)));
    if (missing.size === 0) return;
    const items = [...this.#rows];
    let tokens = 0;
    for (const position of missing) {
      if (tokens >= this.style.room) break;
      for await (const row of this.#conversation.branch.rows(position, position)) {
        const item = { ...this.render(row), position, joins: row.joins ?? false };
        items.push(item);
        tokens += item.tokens;
      }
    }
    this.#showOnly(items, this.#conversation.window.value.from, 'window');
  }

  shows(position: number): boolean {
    return this.#items.has(position);
  }

  hasCallId(id: string): boolean {
    return this.#transcript.hasCallId(id);
  }

  /** The tokens of what the window cannot give up: the rows not yet answered, and those at `needed`. */
  reserved(needed: Iterable<number>): number {
    const { answered } = this.#conversation.watermarks;
    let tokens = 0;
    for (let index = this.#rows.length - 1; (this.#rows[index]?.position ?? 0) > answered; index--) {
      tokens += this.#rows[index]?.tokens ?? 0;
    }
    for (const position of new Set(needed))
      if (position <= answered) tokens += this.#items.get(position)?.tokens ?? 0;
    return tokens;
  }

  /** The last position of a cut between rounds that leaves about `tokens` after it, and all that is unanswered. */
  cutLeaving(tokens: number, answered = this.#conversation.watermarks.answered): number {
    const { window } = this.#conversation;
    const selection = new Selection(this.#items, window.value.from, this.#rows.at(-1)?.position ?? 0, 0);
    // The response to the last request belongs with what it answered, unless it is waiting for its results.
    const reply = this.#rows.find(({ position }) => position > answered);
    const closes = reply?.role === 'assistant' && !reply.content.some(({ type }) => type === 'tool-call');
    selection.extend(Infinity, closes ? reply.position : answered);
    selection.extend(tokens, 0);
    return selection.from - 1;
  }

  /** The messages of the next request. If the window must move, it keeps the rows at `needed`, first come first. */
  messages(needed: () => Iterable<number>): Message[] {
    const { ready, from } = this.#conversation.window.value;
    // A summary of what is already out of view has nothing to wait for.
    if (this.tokens > this.style.room || ready?.urgent || (ready && ready.summary.through < from))
      this.#move(needed());
    this.#recalled = [];
    return this.#transcript.messages.slice();
  }

  /** Frees half of the window, or as much of that as the unanswered and the needed rows allow. */
  #move(needed: Iterable<number>): void {
    const { watermarks, window } = this.#conversation;
    const { room } = this.style;
    const { ready, summary } = window.value;
    const next = ready?.summary ?? summary;
    const from = Math.max(window.value.from, (next?.through ?? 0) + 1);
    const head = this.#head(next, Infinity).reduce((sum, { tokens }) => sum + tokens, 0);
    const selection = new Selection(this.#items, from, watermarks.end, head);
    const contexts = [...this.contexts].filter(([, { content }]) => content.length > 0);
    const positions = (pinned: boolean) =>
      contexts.flatMap(([source, { position }]) => ((source === PINNED) === pinned ? position : []));

    selection.keep(room, positions(true));
    // What a turn starts for counts for more than how the turn before it ended.
    selection.extend(room, Math.max(watermarks.answered, selection.lastOwn));
    selection.keep(room, this.#recalled);
    selection.extend(room, watermarks.answered);
    selection.keep(room, needed);
    selection.keep(room, positions(false));
    // A little more than half is better than a gap after a new summary, which would take another to fill.
    selection.extend(ready ? room * 0.7 : room / 2, 0);
    window.update({ summary: next, ready: undefined });
    this.#showOnly(selection.items, selection.from, ready ? 'compaction' : 'window');
  }

  #showOnly(items: Item[], from: number, reason: 'window' | 'compaction'): void {
    items.sort((a, b) => a.position - b.position);
    this.#conversation.window.update({
      from,
      kept: items.map(({ position }) => position).filter((position) => position < from),
    });
    this.#rebuild(items);
    this.#conversation.announce('context:changed', { reason });
  }

  /** What stands for the rows before `from`. */
  #head(summary: Summary | undefined, from: number): Rendered[] {
    const told = summary?.text ? [renderSummary(summary.text, this.style)] : [];
    return from > (summary?.text ? summary.through : 0) + 1 ? [...told, OUT_OF_VIEW] : told;
  }

  #rebuild(items: readonly Item[]): void {
    const { summary, from } = this.#conversation.window.value;
    this.#rows = [];
    this.#items = new Map();
    this.#transcript = new Transcript();
    for (const part of this.#head(summary, from)) this.#transcript.add(part, true);
    for (const item of items) this.#show(item);
    for (const [source, { position }] of this.contexts)
      if (!this.#items.has(position)) this.contexts.delete(source);
  }

  #read(row: Row, { role, content, tokens }: Rendered): Item {
    if (row.kind === 'response') this.lastNews = 0;
    if (row.kind === 'context') this.contexts.set(row.source, row);
    this.lastNotice = row.kind === 'notice' ? row.text : undefined;
    // The line of a turn that broke off may name another place than the message before it does.
    if (this.lastNotice?.startsWith('[turn]')) this.addressee = undefined;
    if (row.kind === 'write' && row.write.source !== 'receipt') {
      const { source, channel, id } = row.write;
      this.lastNews = hasTag(row.write, FROM_SELF) ? 0 : row.position;
      if (row.away) this.addressee = undefined;
      else if (source === 'api') this.addressee = `ask:${id}`;
      else this.addressee = source === 'message' && channel ? destinationKey(channel.to) : undefined;
    }
    return { role, content, tokens, position: row.position, joins: row.joins ?? false };
  }

  #show(item: Item): void {
    this.#transcript.add(item, item.joins);
    this.#rows.push(item);
    this.#items.set(item.position, item);
  }
}
