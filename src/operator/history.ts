import { z } from 'zod';
import type { Conversation } from '../agent/conversation.js';
import { scopeOf } from '../agent/names.js';
import { EarshotError } from '../core/errors.js';
import { validate } from '../core/validate.js';
import type { Scripts } from '../scripts/scripts.js';
import { between, type OperatorParts } from './between.js';
import { checkConversation } from './conversation-key.js';
import { eraseConversation, eraseMessage } from './erase.js';
import { exportLines } from './export.js';
import { CURSOR, type HistoryPage, pageOf } from './history-pages.js';
import { adoption, assertEmpty, importInto, importUnderWay } from './import.js';
import type { TextSource } from './json-lines.js';

interface HistoryParts extends OperatorParts {
  scripts: Scripts;
}

interface Where {
  /** The main conversation by default. */
  conversation?: string;
}

export interface HistoryOptions extends Where {
  /** The `before` of the page that follows the one wanted. By default the newest page. */
  before?: string;
  /** 50 by default, and 1,000 at most. */
  limit?: number;
  /** Also list tool calls and their results. */
  tools?: boolean;
}

/** An item's `id`, or a server's own id of a message, which erases its edits too. */
export type EraseMessageOptions = Where & ({ id: string } | { messageId: string; channelId?: string });

const where = z.strictObject({ conversation: z.string().optional() });
const listOptions = where.extend({
  before: z.string().regex(CURSOR, 'expected the `before` of a page').optional(),
  limit: z.int().min(1).max(1000).default(50),
  tools: z.boolean().default(false),
});
const eraseOptions = z.union(
  [
    where.extend({ id: z.string() }),
    where.extend({ messageId: z.string(), channelId: z.string().optional() }),
  ],
  'give either an id, or a messageId and optionally its channelId',
);
const textSource = z.custom<TextSource>(
  (source) => source != null && (Symbol.iterator in Object(source) || Symbol.asyncIterator in Object(source)),
  'give the text of an export, its bytes, or a stream of either',
);

/** The past of conversations: read it, take it out, bring it in, or erase it. */
export class History {
  readonly #parts: HistoryParts;
  readonly #importing = new Set<string>();

  constructor(parts: HistoryParts) {
    this.#parts = parts;
  }

  /** A page of what the agent heard and said on the current branch. */
  async list(agent: string, options: HistoryOptions = {}): Promise<HistoryPage> {
    const { agents, directory } = this.#parts;
    const query = validate(listOptions, options, 'invalid-input', 'No history was read');
    return directory.read(agents.get(agent), checkConversation(query.conversation), (conversation) =>
      pageOf(conversation, query),
    );
  }

  /** The whole conversation as JSON Lines, one line with its line break at a time. */
  async *export(agent: string, options: Where = {}): AsyncGenerator<string> {
    const { agents, directory } = this.#parts;
    const { conversation: key } = validate(where, options, 'invalid-input', 'Nothing was exported');
    const conversation = await directory.acquireToRead(agents.get(agent), checkConversation(key));
    try {
      yield* exportLines(conversation, () =>
        directory.read(conversation.agent, conversation.key, ({ watermarks }) => watermarks.end),
      );
    } finally {
      conversation.release();
    }
  }

  /** Fills an empty conversation from an export, wholly or not at all. It wakes nobody and sends nothing. */
  async import(agent: string, source: TextSource, options: Where = {}): Promise<{ rows: number }> {
    const { agents, directory, runtime } = this.#parts;
    const key = checkConversation(
      validate(where, options, 'invalid-input', 'Nothing was imported').conversation,
    );
    validate(textSource, source, 'invalid-input', 'Nothing was imported');
    runtime.lifecycle.assertRunning();
    const scope = scopeOf(agents.get(agent).name, key);
    const adopt = async (conversation: Conversation) => {
      const changes = await adoption(conversation);
      await assertEmpty(conversation);
      await directory.replace(
        conversation,
        new EarshotError('aborted', 'An import took the place of the conversation.'),
        changes,
      );
    };
    // A claim keeps out only other processes.
    if (this.#importing.has(scope)) throw importUnderWay();
    this.#importing.add(scope);
    const rows = await importInto(runtime.store, scope, source, {
      check: () => directory.read(agents.get(agent), key, assertEmpty),
      adopt: () => directory.insist(agents.get(agent), key, () => between(this.#parts, agent, key, adopt)),
    }).finally(() => this.#importing.delete(scope));
    return { rows };
  }

  /** Erases a whole conversation for good, once its running turn has ended. It has no default. */
  async eraseConversation(agent: string, conversation: string): Promise<void> {
    validate(z.string('name the conversation'), conversation, 'invalid-input', 'Nothing was erased');
    await between(this.#parts, agent, conversation, (found) =>
      eraseConversation(this.#parts.directory, found),
    );
    await this.#parts.runtime.store.purge();
  }

  /** Erases one message for good, on every branch. Resolves with whether the conversation had it. */
  async eraseMessage(agent: string, options: EraseMessageOptions): Promise<boolean> {
    const target = validate(eraseOptions, options, 'invalid-input', 'Nothing was erased');
    const erased = await between(this.#parts, agent, target.conversation, (found) =>
      eraseMessage(this.#parts.scripts, found, target),
    );
    await this.#parts.runtime.store.purge();
    return erased;
  }
}
