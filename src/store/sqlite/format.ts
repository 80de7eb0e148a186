/** "Ears" in ASCII. It tells our database from any other. */
export const APPLICATION_ID = 0x45617273;
export const FORMAT_VERSION = 1;

/**
 * Every table and index, by name. All text is JSON, names included: UTF-8 has no form for a lone surrogate,
 * and an escape keeps it distinct. Large values live only in rowid tables, where a search never reads them.
 */
export const SCHEMA = {
  // A write's content, apart from all that changes. A withdrawn write leaves NULL, so its seq is never reused.
  bodies: 'CREATE TABLE bodies (seq INTEGER PRIMARY KEY, json TEXT) STRICT',

  // `position` is that of the write's own row. One that was left out keeps NULL: see `left_out`.
  writes: `CREATE TABLE writes (
    scope TEXT NOT NULL, id TEXT NOT NULL, seq INTEGER NOT NULL, lane TEXT NOT NULL, backlog INTEGER NOT NULL,
    position INTEGER, fate TEXT,
    PRIMARY KEY (scope, id)
  ) STRICT, WITHOUT ROWID`,
  // `position` is always NULL here, but without it SQLite visits the table for each write that it counts.
  inbox: 'CREATE INDEX inbox ON writes (scope, lane, backlog, seq, position) WHERE position IS NULL',

  // A range of a lane's backlog, from the range before it up to `through`. The unread backlog lies above the last.
  left_out: `CREATE TABLE left_out (
    scope TEXT NOT NULL, lane TEXT NOT NULL, through INTEGER NOT NULL, position INTEGER NOT NULL,
    PRIMARY KEY (scope, lane, through)
  ) STRICT, WITHOUT ROWID`,

  // A `write` row is stored without its write, and `seq` points at the body.
  timeline: `CREATE TABLE timeline (
    id INTEGER PRIMARY KEY, scope TEXT NOT NULL, position INTEGER NOT NULL, seq INTEGER, json TEXT NOT NULL
  ) STRICT`,
  positions: 'CREATE UNIQUE INDEX positions ON timeline (scope, position)',

  // `id` gives the order in which keys were first put.
  entries: `CREATE TABLE entries (
    id INTEGER PRIMARY KEY, scope TEXT NOT NULL, kind TEXT NOT NULL, key TEXT NOT NULL, due REAL,
    json TEXT NOT NULL
  ) STRICT`,
  keys: 'CREATE UNIQUE INDEX keys ON entries (scope, kind, key)',
  timed: 'CREATE INDEX timed ON entries (due) WHERE due IS NOT NULL',
};
