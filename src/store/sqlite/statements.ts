import type { Database, Statement } from 'better-sqlite3';

/** A name or a value as it is stored. */
export type Json = string;

/** The `seq` above which a lane's backlog is unread. */
const cursor = (scope: string, lane: string) =>
  `(SELECT coalesce(max(through), 0) FROM left_out WHERE left_out.scope = ${scope} AND left_out.lane = ${lane})`;

const direct = (lane: string) => `scope = :scope AND lane = ${lane} AND backlog = 0 AND position IS NULL`;

const backlog = (lane: string) =>
  `scope = :scope AND lane = ${lane} AND backlog = 1 AND position IS NULL AND seq > ${cursor(':scope', lane)}`;

const INBOX = 'writes INDEXED BY inbox';

interface Lane {
  scope: Json;
  lane: Json;
}

/** The driver's own name for this type cannot be written in a declaration file. */
type Prepared<In extends unknown[], Out = unknown> = Pick<
  Statement<In, Out>,
  'run' | 'get' | 'all' | 'iterate'
>;

export type Statements = ReturnType<typeof prepareStatements>;

export function prepareStatements(db: Database) {
  const change = <In extends unknown[]>(sql: string): Prepared<In> => db.prepare<In>(sql);
  const column = <In extends unknown[], Out>(sql: string): Prepared<In, Out> =>
    db.prepare<In, Out>(sql).pluck();
  const tuples = <In extends unknown[], Out extends unknown[]>(sql: string): Prepared<In, Out> =>
    db.prepare<In, Out>(sql).raw();

  return {
    addBody: change<[json: Json]>('INSERT INTO bodies (json) VALUES (?)'),
    clearBody: change<[seq: number]>('UPDATE bodies SET json = NULL WHERE seq = ?'),
    lastSeq: column<[], number | null>('SELECT max(seq) FROM bodies'),

    addWrite: change<[scope: Json, id: Json, seq: number | bigint, lane: Json, backlog: number]>(
      'INSERT INTO writes (scope, id, seq, lane, backlog) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING',
    ),
    deleteWrite: change<[scope: Json, id: Json]>('DELETE FROM writes WHERE scope = ? AND id = ?'),
    setPosition: change<[position: number, scope: Json, id: Json]>(
      'UPDATE writes SET position = ? WHERE scope = ? AND id = ?',
    ),
    setFate: change<[fate: Json, scope: Json, id: Json]>(
      'UPDATE writes SET fate = ? WHERE scope = ? AND id = ?',
    ),
    status: tuples<[scope: Json, id: Json], [seq: number, position: number | null, fate: Json | null]>(`
      SELECT seq, coalesce(position, (
        SELECT position FROM left_out
        WHERE w.backlog AND scope = w.scope AND lane = w.lane AND through >= w.seq ORDER BY through LIMIT 1
      )), fate
      FROM writes AS w WHERE scope = ? AND id = ?`),

    /** Which of the lanes have anything unread. It is all that an empty inbox costs. */
    occupied: tuples<[{ scope: Json; lanes: Json }], [lane: Json, direct: number, backlog: number]>(`
      SELECT lanes.value,
        EXISTS (SELECT 1 FROM ${INBOX} WHERE ${direct('lanes.value')}),
        EXISTS (SELECT 1 FROM ${INBOX} WHERE ${backlog('lanes.value')})
      FROM json_each(:lanes) AS lanes`),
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

    lastPosition: column<[scope: Json], number | null>('SELECT max(position) FROM timeline WHERE scope = ?'),
    addRow: change<[scope: Json, position: number, seq: number | null, json: Json]>(
      'INSERT INTO timeline (scope, position, seq, json) VALUES (?, ?, ?, ?)',
    ),
    rows: tuples<[scope: Json, from: number, to: number], [row: Json, write: Json | null]>(`
      SELECT timeline.json, bodies.json FROM timeline LEFT JOIN bodies USING (seq)
      WHERE scope = ? AND position BETWEEN ? AND ? ORDER BY position`),

    put: change<[scope: Json, kind: Json, key: Json, due: number | null, value: Json]>(`
      INSERT INTO entries (scope, kind, key, due, json) VALUES (?, ?, ?, ?, ?)
      ON CONFLICT (scope, kind, key) DO UPDATE SET due = excluded.due, json = excluded.json`),
    deleteEntry: change<[scope: Json, kind: Json, key: Json]>(
      'DELETE FROM entries WHERE scope = ? AND kind = ? AND key = ?',
    ),
    entries: tuples<[scope: Json, kind: Json], [key: Json, value: Json]>(
      'SELECT key, json FROM entries WHERE scope = ? AND kind = ? ORDER BY id',
    ),
    value: column<[scope: Json, kind: Json, key: Json], Json>(
      'SELECT json FROM entries WHERE scope = ? AND kind = ? AND key = ?',
    ),
    dueScopes: column<[now: number], Json>(
      'SELECT scope FROM entries INDEXED BY timed WHERE due <= ? ORDER BY due, id',
    ),
    nextDue: column<[now: number], number>(
      'SELECT due FROM entries INDEXED BY timed WHERE due > ? ORDER BY due LIMIT 1',
    ),
  };
}
