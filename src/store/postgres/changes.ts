import { senderIdOf } from '../../core/records.js';
import { searchText } from '../../core/search.js';
import type { Change } from '../../core/store.js';
import { json, terms, whole } from './encoding.js';

/** The fields of the SQL type `change`, which each kind of change uses in its own way. */
interface Fields {
  id?: string;
  kind?: string;
  json?: string;
  terms?: string;
  other?: string | undefined;
  number?: number | undefined;
  backlog?: boolean;
  lanes?: string[];
  position?: number;
  through?: number;
}

/** The arguments of `apply`: the scopes to lock, in the order that every process uses, and the changes. */
export function encodeChanges(changes: readonly Change[]): [locks: string[], changes: string] {
  const locks = [...new Set(changes.flatMap(locksOf))].sort().map(json);
  return [
    locks,
    json(changes.map((change) => ({ op: change.op, scope: json(change.scope), ...fieldsOf(change) }))),
  ];
}

/** All processes write the entries of the framework and of an agent, so those are locked one by one. */
function locksOf(change: Change): string[] {
  switch (change.op) {
    case 'move':
      return [change.scope, change.from];
    case 'tell':
      return change.to === 'holder' ? [change.scope] : [];
    case 'put':
    case 'delete':
    case 'swap':
      return change.scope.includes('/') ? [change.scope] : [];
    default:
      return [change.scope];
  }
}

export function fieldsOf(change: Change): Fields {
  switch (change.op) {
    case 'accept': {
      const { write } = change;
      return {
        id: json(write.id),
        kind: json(write.lane),
        backlog: write.backlog,
        number: write.weight,
        other: json(senderIdOf(write)),
        terms: terms(searchText(write)),
        json: json(write),
      };
    }
    case 'withdraw':
    case 'erase':
    case 'still-unread':
      return { id: json(change.id) };
    case 'fate':
      return { id: json(change.id), json: json(change.fate) };
    case 'append':
    case 'replace': {
      const { row } = change;
      const place = { kind: row.kind, position: row.position };
      if (row.kind === 'write')
        return { ...place, id: json(row.write.id), json: json({ ...row, write: undefined }) };
      if (row.kind === 'left-out')
        return { ...place, lanes: row.lanes.map(json), through: whole(row.through), json: json(row) };
      return { ...place, terms: terms(searchText(row)), json: json(row) };
    }
    case 'clear':
      return {};
    case 'move':
      return { other: json(change.from) };
    case 'put':
      return {
        kind: json(change.kind),
        id: json(change.key),
        json: json(change.value),
        number: change.dueAt,
      };
    case 'delete':
      return { kind: json(change.kind), id: json(change.key) };
    case 'swap':
      return {
        kind: json(change.kind),
        id: json(change.key),
        json: json(change.value),
        other: json(change.was),
      };
    case 'fenced':
      return { through: change.token };
    case 'tell': {
      const to =
        typeof change.to === 'string' ? { kind: change.to } : { kind: 'process', other: change.to.process };
      return { ...to, json: json(change.letter) };
    }
  }
}
