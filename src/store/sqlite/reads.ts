import type { Row } from '../../core/records.js';
import type {
  ConversationsQuery,
  Entry,
  FoundWrite,
  Unread,
  UnreadQuery,
  UnreadWrite,
  WriteStatus,
  WritesQuery,
} from '../../core/store.js';
import type { Tables } from './tables.js';

/** The reads of the store that change nothing. */
export abstract class Reads {
  /** Throws unless the store is open. */
  protected abstract read<T>(work: (tables: Tables) => T): T;

  async entries(scope: string, kinds: readonly string[]): Promise<Entry[]> {
    return this.read((tables) => tables.entries(scope, kinds));
  }

  async lookup(scope: string, kind: string, keys: readonly string[]): Promise<unknown[]> {
    return this.read((tables) => tables.lookup(scope, kind, keys));
  }

  async due(now: number): Promise<{ scopes: string[]; next?: number }> {
    return this.read((tables) => tables.due(now));
  }

  async conversations(agent: string | undefined, query: ConversationsQuery): Promise<string[]> {
    return this.read((tables) => tables.conversations(agent, query));
  }

  async unread(scope: string, query: UnreadQuery): Promise<Unread> {
    return this.read((tables) => tables.unread(scope, query));
  }

  async locate(scope: string, ids: readonly string[]): Promise<(WriteStatus | undefined)[]> {
    return this.read((tables) => tables.locate(scope, ids));
  }

  async rows(scope: string, from: number, to: number): Promise<Row[]> {
    return this.read((tables) => tables.rows(scope, from, to));
  }

  async writes(scope: string, query: WritesQuery): Promise<UnreadWrite[]> {
    return this.read((tables) => tables.writes(scope, query));
  }

  async find(scope: string, by: { id: string } | { messageId: string }): Promise<FoundWrite[]> {
    return this.read((tables) => tables.find(scope, by));
  }

  async scopesWith(messageId: string): Promise<string[]> {
    return this.read((tables) => tables.scopesWith(messageId));
  }
}
