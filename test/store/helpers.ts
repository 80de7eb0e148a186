import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'earshot-store-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export async function opened(store) {
  onTestFinished(() => store.close());
  await store.open();
  return store;
}

export const write = (id, fields = {}) => ({
  id,
  source: 'message',
  at: 1,
  content: [{ type: 'text', text: `text of ${id}` }],
  lane: '',
  backlog: false,
  weight: 10,
  ...fields,
});

export const row = (position, body = { kind: 'notice', text: 'note' }) => ({
  ...body,
  position,
  turn: 't',
  at: 2,
});

export const accept = (id, fields) => ({ op: 'accept', scope: 's', write: write(id, fields) });
export const append = (position, body) => ({ op: 'append', scope: 's', row: row(position, body) });
export const place = (position, id, fields) => append(position, { kind: 'write', write: write(id, fields) });
export const leaveOut = (position, lanes, through) =>
  append(position, { kind: 'left-out', lanes, through, count: 1 });
export const withdraw = (id) => ({ op: 'withdraw', scope: 's', id });
export const put = (key, value, fields) => ({ op: 'put', scope: 's', kind: 'k', key, value, ...fields });
export const remove = (key) => ({ op: 'delete', scope: 's', kind: 'k', key });

export const dropped = { kind: 'dropped', reason: 'heard', at: 3 };
export const setFate = (id) => ({ op: 'fate', scope: 's', id, fate: dropped });

export const everything = { lanes: ['', 'a', 'b'], directWeight: Infinity, backlogWeight: Infinity };
