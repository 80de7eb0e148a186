/** The names of the things in a history. They hold across restarts, forks, and an export and import. */
export const historyId = {
  write: (id: string) => `m${id}`,
  row: (position: number) => `r${position}`,
  result: (position: number, index: number) => `r${position}.${index + 1}`,
  said: (position: number, key: string) => `s${position}.${key}`,
};

export type HistoryRef =
  | { kind: 'write'; id: string }
  | { kind: 'row'; position: number; index: number | undefined }
  | { kind: 'said'; position: number; key: string };

export function parseHistoryId(id: string): HistoryRef | undefined {
  if (id.startsWith('m')) return { kind: 'write', id: id.slice(1) };
  const [, row, part] = /^r([1-9]\d{0,14})(?:\.([1-9]\d{0,5}))?$/.exec(id) ?? [];
  if (row) return { kind: 'row', position: Number(row), index: part ? Number(part) - 1 : undefined };
  const [, position, key] = /^s([1-9]\d{0,14})\.(.+)$/.exec(id) ?? [];
  return key ? { kind: 'said', position: Number(position), key } : undefined;
}

/** The call that reads on from somewhere, as the model is told it. */
export const readCall = (id: string, offset = 0): string =>
  `history_read ${JSON.stringify(offset > 0 ? { id, offset } : { id })}`;
