import type { Database, Statement } from 'better-sqlite3';

/** A name or a value as it is stored. */
export type Json = string;

export const json = (value: unknown): Json => JSON.stringify(value);

export const LAST_POSITION = 2 ** 32 - 1;

/** The `id` of a row. It takes more bits than a number has, so SQLite works it out. */
const rowId = (scope: string, position: string | number) => `((${scope} << 32) | ${position})`;

export const rowsOf = (scope: string) => `id BETWEEN ${rowId(scope, 0)} AND ${rowId(scope, LAST_POSITION)}`;

/** The `seq` above which a lane's backlog is unread. */
const cursor = (scope: string, lane: string) =>
  `(SELECT coalesce(max(through), 0) FROM left_out WHERE left_out.scope = ${scope} AND left_out.lane = ${lane})`;

const direct = (lane: string) => `scope = :scope AND lane = ${lane} AND backlog = 0 AND position IS NULL`;

const backlog = (lane: string) =>
  `scope = :scope AND lane = ${lane} AND backlog = 1 AND position IS NULL AND seq > ${cursor(':scope', lane)}`;

/** The position of the write `w`: that of its own row, or of the `left-out` row that stands for it. */
export const POSITION = `coalesce(position, (
  SELECT position FROM left_out
  WHERE w.backlog AND scope = w.scope AND lane = w.lane AND through >= w.seq ORDER BY through LIMIT 1
))`;

const INBOX = 'writes INDEXED BY inbox';

interface Lane {
  scope: number;
  lane: Json;
}

/** The writes of one queue of a lane that have no row, and whose `seq` is in a range. */
export interface Run {
  lane: Json;
  backlog: number;
  above: number;
  through: number;
}

/** The driver's own name for this type cannot be written in a declaration file. */
type Prepared<In extends unknown[], Out = unknown> = Pick<
  Statement<In, Out>,
  'run' | 'get' | 'all' | 'iterate'
>;

export type Statements = ReturnType<typeof prepareStatements>;

/** Prepares statements by the shape of what they return. */
export function preparing(db: Database) {
  const change = <In extends unknown[]>(sql: string): Prepared<In> => db.prepare<In>(sql);
  const column = <In extends unknown[], Out>(sql: string): Prepared<In, Out> =>
    db.prepare<In, Out>(sql).pluck();
  const tuples = <In extends unknown[], Out extends unknown[]>(sql: string): Prepared<In, Out> =>
    db.prepare<In, Out>(sql).raw();
  return { change, column, tuples };
}

export function prepareStatements(db: Database) {
  const { change, column, tuples } = preparing(db);
  const run = (order: string) =>
    column<[Run & { scope: number; limit: number }], number>(`
      SELECT seq FROM ${INBOX}
      WHERE scope = :scope AND lane = :lane AND backlog = :backlog AND position IS NULL
        AND seq > :above AND seq <= :through
      ORDER BY seq ${order} LIMIT :limit`);

  return {
    body: column<[seq: number], Json | null>('SELECT json FROM bodies WHERE seq = ?'),
    addBody: change<[json: Json]>('INSERT INTO bodies (json) VALUES (?)'),
    clearBody: change<[seq: number]>('UPDATE bodies SET json = NULL WHERE seq = ?'),
    lastSeq: column<[], number | null>('SELECT max(seq) FROM bodies'),

    addWrite: change<
      [scope: number, id: Json, seq: number | bigint, lane: Json, backlog: number, message: Json | null]
    >(
      'INSERT INTO writes (scope, id, seq, lane, backlog, message) VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING',
    ),
    deleteWrite: change<[scope: number, id: Json]>('DELETE FROM writes WHERE scope = ? AND id = ?'),
    setPosition: change<[position: number, scope: number, id: Json]>(
      'UPDATE writes SET position = ? WHERE scope = ? AND id = ?',
    ),
    setFate: change<[fate: Json, scope: number, id: Json]>(
      'UPDATE writes SET fate = ? WHERE scope = ? AND id = ?',
    ),
    status: tuples<[scope: number, id: Json], [seq: number, position: number | null, fate: Json | null]>(
      `SELECT seq, ${POSITION}, fate FROM writes AS w WHERE scope = ? AND id = ?`,
    ),

    /** It is all that an empty lane costs. */
    occupied: column<[scope: number, lane: Json], 1>(
      `SELECT 1 FROM ${INBOX} WHERE scope = ? AND lane = ? AND position IS NULL LIMIT 1`,
    ),
    oldestDirect: tuples<[Lane], [seq: number, write: Json]>(
      `SELECT seq, json FROM ${INBOX} CROSS JOIN bodies USING (seq) WHERE ${direct(':lane')} ORDER BY seq`,
    ),
    newestBacklog: tuples<[Lane], [seq: number, write: Json]>(
      `SELECT seq, json FROM ${INBOX} CROSS JOIN bodies USING (seq) WHERE ${backlog(':lane')} ORDER BY seq DESC`,
    ),
    countBacklog: column<[Lane], number>(`SELECT count(*) FROM ${INBOX} WHERE ${backlog(':lane')}`),
    leaveOut: change<[Lane & { through: number; position: number }]>(`
      INSERT INTO left_out (scope, lane, through, position)
      SELECT :scope, :lane, :through, :position WHERE :through > ${cursor(':scope', ':lane')}`),

    oldest: run('ASC'),
    newest: run('DESC'),
    leftOutAt: tuples<[scope: number, position: number], [lane: Json, above: number, through: number]>(`
      SELECT lane, coalesce((
        SELECT max(through) FROM left_out WHERE scope = l.scope AND lane = l.lane AND through < l.through
      ), 0), through
      FROM left_out AS l INDEXED BY ranges WHERE scope = ? AND position = ?`),
    nextLane: tuples<[Lane], [lane: Json, cursor: number]>(`
      SELECT lane, ${cursor(':scope', 'writes.lane')} FROM ${INBOX}
      WHERE scope = :scope AND lane > :lane AND position IS NULL ORDER BY lane LIMIT 1`),
    sentAs: column<[message: Json, scope: number], Json>(
      'SELECT id FROM writes INDEXED BY messages WHERE message = ? AND scope = ?',
    ),
    scopesWith: column<[message: Json], Json>(`
      SELECT DISTINCT name FROM writes INDEXED BY messages CROSS JOIN scopes ON scopes.id = scope
      WHERE message = ? AND name IS NOT NULL`),
    hasHistory: column<[{ scope: number }], number>(`
      SELECT EXISTS (SELECT 1 FROM writes WHERE scope = :scope) OR EXISTS (SELECT 1 FROM timeline WHERE ${rowsOf(':scope')})`),

    lastPosition: column<[scope: number, scope: number], number>(
      `SELECT id & ${LAST_POSITION} FROM timeline WHERE ${rowsOf('?')} ORDER BY id DESC LIMIT 1`,
    ),
    addRow: change<[scope: number, position: number, seq: number | null, json: Json]>(
      `INSERT INTO timeline (id, seq, json) VALUES (${rowId('?', '?')}, ?, ?)`,
    ),
    replaceRow: change<[json: Json, scope: number, position: number]>(
      `UPDATE timeline SET seq = NULL, json = ? WHERE id = ${rowId('?', '?')}`,
    ),
    rows: tuples<[scope: number, from: number, scope: number, to: number], [row: Json, write: Json | null]>(`
      SELECT timeline.json, bodies.json FROM timeline LEFT JOIN bodies USING (seq)
      WHERE id BETWEEN ${rowId('?', '?')} AND ${rowId('?', '?')} ORDER BY id`),
  };
}
