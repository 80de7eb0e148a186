/** "Ears" in ASCII. It tells our database from any other. */
export const APPLICATION_ID = 0x45617273;

/**
 * Every table and index, by name. All text is JSON, names included: UTF-8 has no form for a lone surrogate,
 * and an escape keeps it distinct. Large values live only in rowid tables, where a search never reads them.
 * A change here, or in the JSON of a record, needs a step in `MIGRATIONS`.
 */
export const SCHEMA = {
  // Other tables know a scope by its `id`. One with no name was cleared, and what it had waits to be swept away.
  scopes: 'CREATE TABLE scopes (id INTEGER PRIMARY KEY, name TEXT UNIQUE) STRICT',

  // A write's content, apart from all that changes. A withdrawn write leaves NULL, so its seq is never reused.
  bodies: 'CREATE TABLE bodies (seq INTEGER PRIMARY KEY, json TEXT) STRICT',

  // `position` is that of the write's own row. One that was left out keeps NULL: see `left_out`.
  writes: `CREATE TABLE writes (
    scope INTEGER NOT NULL, id TEXT NOT NULL, seq INTEGER NOT NULL, lane TEXT NOT NULL, backlog INTEGER NOT NULL,
    position INTEGER, fate TEXT, message TEXT,
    PRIMARY KEY (scope, id)
  ) STRICT, WITHOUT ROWID`,
  // `position` is always NULL here, but without it SQLite visits the table for each write that it counts.
  inbox: 'CREATE INDEX inbox ON writes (scope, lane, backlog, seq, position) WHERE position IS NULL',
  messages: 'CREATE INDEX messages ON writes (message, scope) WHERE message IS NOT NULL',

  // A range of a lane's backlog, from the range before it up to `through`. The unread backlog lies above the last.
  left_out: `CREATE TABLE left_out (
    scope INTEGER NOT NULL, lane TEXT NOT NULL, through INTEGER NOT NULL, position INTEGER NOT NULL,
    PRIMARY KEY (scope, lane, through)
  ) STRICT, WITHOUT ROWID`,
  ranges: 'CREATE INDEX ranges ON left_out (scope, position)',

  // `id` is the scope times 2^32, plus the position. A `write` row is stored without its write, which `seq` points at.
  timeline: 'CREATE TABLE timeline (id INTEGER PRIMARY KEY, seq INTEGER, json TEXT NOT NULL) STRICT',

  // `id` gives the order in which keys were first put. Where `json` is NULL, `large_values` has it under that `id`.
  entries: `CREATE TABLE entries (
    scope INTEGER NOT NULL, kind TEXT NOT NULL, key TEXT NOT NULL, id INTEGER NOT NULL, due REAL, json TEXT,
    PRIMARY KEY (scope, kind, key)
  ) STRICT, WITHOUT ROWID`,
  timed: 'CREATE INDEX timed ON entries (due) WHERE due IS NOT NULL',
  large_values: 'CREATE TABLE large_values (id INTEGER PRIMARY KEY, json TEXT NOT NULL) STRICT',
  // The highest id that may be in use. Ids are reserved many at a time, so that a commit seldom writes here.
  counters: 'CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL) STRICT, WITHOUT ROWID',

  // The places that are indexed, with no gaps. In a scope `id` rises with the place, so the last is its cursor.
  documents: `CREATE TABLE documents (
    id INTEGER PRIMARY KEY, scope INTEGER NOT NULL, position INTEGER NOT NULL, seq INTEGER NOT NULL
  ) STRICT`,
  places: 'CREATE UNIQUE INDEX places ON documents (scope, position, seq)',
  // Each term begins with its scope's id, so that a search never meets another scope's documents.
  terms: `CREATE VIRTUAL TABLE terms USING fts5 (text, content = '', detail = none, columnsize = 0, tokenize = ascii);
    INSERT INTO terms (terms, rank) VALUES ('secure-delete', 1)`,
};
