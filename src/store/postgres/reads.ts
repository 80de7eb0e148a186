import type { Row } from '../../core/records.js';
import type {
  ConversationsQuery,
  Entry,
  FoundWrite,
  Hit,
  SearchQuery,
  Unread,
  UnreadQuery,
  UnreadWrite,
  WriteStatus,
  WritesQuery,
} from '../../core/store.js';
import { erasedRow } from '../erased.js';
import { boundsOf } from '../listing.js';
import type { Database } from './database.js';
import { json, terms, whole } from './encoding.js';

const writeOf = (seq: string, write: string): UnreadWrite => ({ seq: Number(seq), write: JSON.parse(write) });

/** The reads of the store, each by the routine of about the same name. */
export abstract class Reads {
  /** Throws unless the store is open. */
  protected abstract get database(): Pick<Database, 'call'>;

  async entries(scope: string, kinds: readonly string[]): Promise<Entry[]> {
    const rows = await this.database.call<[string, string, string]>(
      'list_entries',
      json(scope),
      kinds.map(json),
    );
    return rows.map(([kind, key, value]) => ({
      kind: JSON.parse(kind),
      key: JSON.parse(key),
      value: JSON.parse(value),
    }));
  }

  async lookup(scope: string, kind: string, keys: readonly string[]): Promise<unknown[]> {
    const { database } = this;
    if (keys.length === 0) return [];
    const rows = await database.call('lookup', json(scope), json(kind), keys.map(json));
    return rows.map(([value]) => (value ? JSON.parse(value) : undefined));
  }

  async due(now: number): Promise<{ scopes: string[]; next?: number }> {
    const [[next] = [], ...rows] = await this.database.call('due_scopes', now);
    const scopes = [...new Set(rows.flatMap(([scope]) => scope ?? []))].map((scope): string =>
      JSON.parse(scope),
    );
    return next ? { scopes, next: Number(next) } : { scopes };
  }

  async conversations(agent: string | undefined, query: ConversationsQuery): Promise<string[]> {
    const { after, above, below } = boundsOf(agent, query);
    const rows = await this.database.call<[string]>('conversations', after, above, below, whole(query.limit));
    return rows.map(([name]) => JSON.parse(name));
  }

  /** If a write goes before it is reserved, the inbox is read again. */
  async unread(scope: string, query: UnreadQuery): Promise<Unread> {
    type Found = [list: 'direct' | 'backlog' | 'count', seq: string, write: string, reserved: string];
    const { lanes, directWeight, backlogWeight } = query;
    const rows = await this.database.call<Found>(
      'unread',
      json(scope),
      lanes.map(json),
      directWeight,
      backlogWeight,
    );
    const unread: Unread = { direct: [], backlog: [], backlogCount: 0 };
    const loose: UnreadWrite[] = [];
    for (const [list, seq, write, reserved] of rows) {
      if (list === 'count') {
        unread.backlogCount = Number(seq);
        continue;
      }
      const found = writeOf(seq, write);
      unread[list].push(found);
      if (found.write.replaceable && reserved === 'false') loose.push(found);
    }
    if (loose.length === 0) return unread;
    const ids = loose.map(({ write }) => json(write.id));
    const [[reserved] = []] = await this.database.call(
      'reserve',
      json(scope),
      ids,
      loose.map(({ seq }) => seq),
    );
    return reserved ? unread : this.unread(scope, query);
  }

  async locate(scope: string, ids: readonly string[]): Promise<(WriteStatus | undefined)[]> {
    const { database } = this;
    if (ids.length === 0) return [];
    const rows = await database.call('locate', json(scope), ids.map(json));
    return rows.map(([reserved, position, fate]) => {
      if (!reserved) return undefined;
      const status: WriteStatus = {};
      if (position) status.position = Number(position);
      if (fate) status.fate = JSON.parse(fate);
      if (reserved === 'true') status.reserved = true;
      return status;
    });
  }

  async rows(scope: string, from: number, to: number): Promise<Row[]> {
    const rows = await this.database.call<[string, string | null]>(
      'list_rows',
      json(scope),
      whole(from),
      whole(to),
    );
    return rows.map(([text, write]) => {
      const row: Row = JSON.parse(text);
      if (row.kind !== 'write') return row;
      return write ? { ...row, write: JSON.parse(write) } : erasedRow(row);
    });
  }

  async writes(scope: string, { at, order, past, limit }: WritesQuery): Promise<UnreadWrite[]> {
    const newest = order === 'newest';
    const page = [at === 'unread' ? null : at, newest, whole(past ?? (newest ? Infinity : 0)), whole(limit)];
    const rows = await this.database.call<[string, string]>('list_writes', json(scope), ...page);
    return rows.map((row) => writeOf(...row));
  }

  async find(scope: string, by: { id: string } | { messageId: string }): Promise<FoundWrite[]> {
    const wanted = 'id' in by ? [json(by.id), null] : [null, json(by.messageId)];
    const rows = await this.database.call<[string, string, string | null]>('find', json(scope), ...wanted);
    return rows.map(([seq, write, position]) =>
      position ? { ...writeOf(seq, write), position: Number(position) } : writeOf(seq, write),
    );
  }

  async scopesWith(messageId: string): Promise<string[]> {
    const rows = await this.database.call<[string]>('scopes_with', json(messageId));
    return rows.map(([name]) => JSON.parse(name));
  }

  async search(scope: string, { text, from, before, limit }: SearchQuery): Promise<Hit[]> {
    const { database } = this;
    const wanted = terms(text);
    if (!wanted) return [];
    const bounds = [from, before.position, before.seq, limit].map(whole);
    const rows = await database.call<[string, string, string | null]>(
      'search',
      json(scope),
      wanted,
      ...bounds,
    );
    return rows.map(([position, seq, write]) => ({
      position: Number(position),
      ...(write ? writeOf(seq, write) : { seq: 0 }),
    }));
  }
}
