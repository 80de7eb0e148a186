import type { Conversation } from '../agent/conversation.js';
import type { Block, Message } from '../core/blocks.js';
import { destinationKey } from '../core/destination.js';
import type { Row, RowBody } from '../core/records.js';
import { FROM_SELF, hasTag } from '../core/tags.js';
import { type Rendered, render, renderNotice, type Style } from './render.js';

interface Item extends Rendered {
  position: number;
  joins: boolean;
}

const OUT_OF_VIEW = renderNotice('[earlier history] Older rows of this conversation are out of view.');

/**
 * The part of a conversation's timeline that requests show, rendered once. Rows are appended through it, so
 * each request begins with the one before until the window moves.
 */
export class ContextWindow {
  readonly style: Style;
  readonly #conversation: Conversation;
  #items = new Map<number, Item>();
  #messages: { role: Message['role']; content: Block[] }[] = [];
  #tokens = 0;
  #callIds = new Set<string>();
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

  static async load(conversation: Conversation, style: Style): Promise<ContextWindow> {
    const { scope, runtime, watermarks, journal } = conversation;
    const { from, kept } = conversation.window.value;
    const window = new ContextWindow(conversation, style);
    const items: Item[] = [];
    await journal.commit();
    for (const [first, last] of [
      ...kept.map((position) => [position, position] as const),
      [from, watermarks.end] as const,
    ]) {
      // In pages, since a row can be far larger than what the window keeps of it.
      for (let page = first; page <= last; page += 256) {
        for (const row of await runtime.store.rows(scope, page, Math.min(last, page + 255))) {
          items.push(window.#read(row, render(row, style)));
        }
      }
    }
    window.#rebuild(items);
    return window;
  }

  /** Adds a row to the end of the timeline, and returns its position. */
  append(body: RowBody, turn: string, rendered = render(body, this.style)): number {
    const { watermarks, journal, scope, runtime } = this.#conversation;
    const joins =
      rendered.role === 'user' &&
      this.#messages.at(-1)?.role === 'user' &&
      watermarks.end > watermarks.consumed;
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
    const { scope, runtime, journal, window } = this.#conversation;
    const items = [...this.#items.values()];
    let tokens = 0;
    await journal.commit();
    for (const position of missing) {
      const [row] = tokens < this.style.room ? await runtime.store.rows(scope, position, position) : [];
      if (!row) break;
      const item = { ...render(row, this.style), position, joins: row.joins ?? false };
      items.push(item);
      tokens += item.tokens;
    }
    this.#showOnly(items, window.value.from);
  }

  hasCallId(id: string): boolean {
    return this.#callIds.has(id);
  }

  /** The tokens of what the window cannot give up: the rows not yet answered, and those at `needed`. */
  reserved(needed: Iterable<number>): number {
    const { answered, end } = this.#conversation.watermarks;
    let tokens = 0;
    for (let position = answered + 1; position <= end; position++)
      tokens += this.#items.get(position)?.tokens ?? 0;
    for (const position of new Set(needed))
      if (position <= answered) tokens += this.#items.get(position)?.tokens ?? 0;
    return tokens;
  }

  /** The messages of the next request. If the window must move, it keeps the rows at `needed`, first come first. */
  messages(needed: () => Iterable<number>): Message[] {
    if (this.#tokens > this.style.room) this.#move(needed());
    this.#recalled = [];
    return this.#messages.slice();
  }

  /** Frees half of the window, or as much of that as the unanswered and the needed rows allow. */
  #move(needed: Iterable<number>): void {
    const { watermarks, window } = this.#conversation;
    const { room } = this.style;
    const run = [...this.#items.values()].filter(({ position }) => position >= window.value.from);
    const kept = new Map<number, Item>();
    let tokens = OUT_OF_VIEW.tokens;
    let from = watermarks.end + 1;
    const extend = (limit: number, above: number) => {
      while (run.length > 0) {
        // Results never go without their calls.
        const step = run.slice(run.at(-1)?.role === 'tool' ? -2 : -1);
        const first = step[0]?.position ?? 0;
        const more = step.reduce((sum, item) => sum + (kept.has(item.position) ? 0 : item.tokens), 0);
        if (first <= above || tokens + more > limit) return;
        for (const item of step) kept.set(item.position, item);
        run.length -= step.length;
        tokens += more;
        from = first;
      }
    };
    const keep = (positions: Iterable<number>) => {
      for (const position of positions) {
        const item = this.#items.get(position);
        if (!item || kept.has(position) || tokens + item.tokens > room) continue;
        kept.set(position, item);
        tokens += item.tokens;
      }
    };

    // What a turn starts for counts for more than how the turn before it ended.
    extend(room, Math.max(watermarks.answered, run.findLast(({ role }) => role !== 'user')?.position ?? 0));
    keep(this.#recalled);
    extend(room, watermarks.answered);
    keep(needed);
    keep(
      [...this.contexts.values()].flatMap(({ position, content }) => (content.length > 0 ? position : [])),
    );
    extend(room / 2, 0);
    this.#showOnly([...kept.values()], from);
  }

  #showOnly(items: Item[], from: number): void {
    items.sort((a, b) => a.position - b.position);
    this.#conversation.window.update({
      from,
      kept: items.map(({ position }) => position).filter((position) => position < from),
    });
    this.#rebuild(items);
    this.#conversation.announce('context:changed', { reason: 'window' });
  }

  #rebuild(items: readonly Item[]): void {
    this.#items = new Map();
    this.#callIds = new Set();
    const moved = this.#conversation.window.value.from > 1;
    this.#messages = moved ? [{ role: 'user', content: [...OUT_OF_VIEW.content] }] : [];
    this.#tokens = moved ? OUT_OF_VIEW.tokens : 0;
    for (const item of items) this.#show(item);
    for (const [source, { position }] of this.contexts)
      if (!this.#items.has(position)) this.contexts.delete(source);
  }

  #read(row: Row, { role, content, tokens }: Rendered): Item {
    if (row.kind === 'response') this.lastNews = 0;
    if (row.kind === 'context') this.contexts.set(row.source, row);
    this.lastNotice = row.kind === 'notice' ? row.text : undefined;
    if (row.kind === 'write' && row.write.source !== 'receipt') {
      const { source, channel, id } = row.write;
      this.lastNews = hasTag(row.write, FROM_SELF) ? 0 : row.position;
      if (source === 'api') this.addressee = `ask:${id}`;
      else this.addressee = source === 'message' && channel ? destinationKey(channel.to) : undefined;
    }
    return { role, content, tokens, position: row.position, joins: row.joins ?? false };
  }

  #show(item: Item): void {
    const last = this.#messages.at(-1);
    // A message grows only until a request has carried it.
    if (item.joins && last?.role === 'user') for (const block of item.content) last.content.push(block);
    else this.#messages.push({ role: item.role, content: [...item.content] });
    for (const block of item.content) if (block.type === 'tool-call') this.#callIds.add(block.id);
    this.#items.set(item.position, item);
    this.#tokens += item.tokens;
  }
}
