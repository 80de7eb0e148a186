import { STAGING } from '../encoding.js';
import { helper, REFUSED } from './routine.js';

/** As much of a name as fits an index, which is more than any agent's part of it. The digest settles a tie. */
export const sortable = (name: string) => `left(${name}, 610) COLLATE "C"`;

export const IS_CONVERSATION = `agent IS NOT NULL AND data IS NOT NULL AND strpos(name, '/') <> strpos(name, '${STAGING}')`;

/**
 * Names and values are JSON in `text`, where NUL and lone surrogates stay escaped. A name can be longer than an index
 * allows, so indexes hold its digest. A change here, in a routine or in the JSON of a record needs a new format.
 */
export const TABLES = `
CREATE TABLE earshot_format (version integer NOT NULL);
INSERT INTO earshot_format VALUES (0);

CREATE SEQUENCE ids;
CREATE SEQUENCE seqs;
CREATE SEQUENCE tokens;

-- A claim whose ticket is not above "revoked" comes too late: its process has given up on it.
CREATE TABLE processes (name text PRIMARY KEY, expires timestamptz NOT NULL, revoked bigint NOT NULL DEFAULT 0);

CREATE TABLE letters (
  recipient text, id bigint GENERATED ALWAYS AS IDENTITY, sender text NOT NULL, json text NOT NULL,
  PRIMARY KEY (recipient, id)
);

-- Other tables know a scope by "data", which a clear or a move swaps. "due" and "arrival" are of its first due entry.
CREATE TABLE scopes (
  key bytea PRIMARY KEY, name text NOT NULL, agent bytea, data bigint UNIQUE,
  holder text, token bigint, ticket bigint, due float8, arrival bigint
) WITH (fillfactor = 70);
CREATE INDEX held ON scopes (holder, ticket) WHERE holder IS NOT NULL;
CREATE INDEX waiting ON scopes (agent, due, arrival) WHERE holder IS NULL AND due IS NOT NULL AND agent IS NOT NULL;
CREATE INDEX listed ON scopes (${sortable('name')}, key) WHERE ${IS_CONVERSATION};

-- What waits to be swept away.
CREATE TABLE cleared (data bigint PRIMARY KEY);

-- "terms" wait here until the write is placed or left out.
CREATE TABLE writes (
  key bytea PRIMARY KEY, data bigint NOT NULL, seq bigint NOT NULL, queue bytea NOT NULL, message bytea,
  weight float8 NOT NULL, position bigint, left_out boolean NOT NULL DEFAULT false,
  reserved boolean NOT NULL DEFAULT false, fate text, terms text, json text NOT NULL
);
CREATE INDEX queues ON writes (queue, seq) WHERE position IS NULL;
CREATE INDEX inbox ON writes (data, seq) WHERE position IS NULL AND data > 0;
CREATE INDEX left_out ON writes (data, position, seq) WHERE left_out;
CREATE INDEX messages ON writes (message, data) WHERE message IS NOT NULL;

-- A write's row is stored without the write, which "write" points at until it is erased.
CREATE TABLE timeline (
  data bigint, position bigint, kind text NOT NULL, write bytea, json text NOT NULL, PRIMARY KEY (data, position)
);

-- A shelf is one kind in one scope. "id" gives the order in which keys were first put.
CREATE TABLE entries (
  shelf bytea, key bytea, data bigint NOT NULL, id bigint NOT NULL DEFAULT nextval('ids'), due float8,
  name text NOT NULL, json text NOT NULL, PRIMARY KEY (shelf, key)
) WITH (fillfactor = 80);
-- Conditions that are always true keep a query from the index that was not meant for it.
CREATE INDEX timed ON entries (due, id) WHERE due >= '-infinity';
CREATE INDEX timers ON entries (data, due, id) WHERE due IS NOT NULL AND data > 0;

-- A document with more terms than a tsvector holds has them in "overflow", and is indexed by one mark.
CREATE TABLE documents (
  data bigint, position bigint, seq bigint, write bytea, terms tsvector NOT NULL, overflow text[],
  PRIMARY KEY (data, position, seq)
);
CREATE INDEX terms ON documents USING gin (terms) WITH (gin_pending_list_limit = 256);

-- Reads of a queue pass its dead rows, so these are vacuumed ten times as soon as is usual.
ALTER TABLE scopes SET (autovacuum_vacuum_scale_factor = 0.02);
ALTER TABLE writes SET (autovacuum_vacuum_scale_factor = 0.02);
ALTER TABLE entries SET (autovacuum_vacuum_scale_factor = 0.02);

-- The planner's samples would keep copies of what is erased.
ALTER TABLE letters ALTER json SET STATISTICS 0;
ALTER TABLE scopes ALTER name SET STATISTICS 0;
ALTER INDEX listed ALTER 1 SET STATISTICS 0;
ALTER TABLE writes ALTER json SET STATISTICS 0, ALTER terms SET STATISTICS 0;
ALTER TABLE timeline ALTER json SET STATISTICS 0;
ALTER TABLE entries ALTER name SET STATISTICS 0, ALTER json SET STATISTICS 0;
ALTER TABLE documents ALTER terms SET STATISTICS 0, ALTER overflow SET STATISTICS 0;

CREATE FUNCTION digest(text) RETURNS bytea LANGUAGE sql STABLE AS $$ SELECT sha256(convert_to($1, 'UTF8')) $$;
-- The keys of one scope lie together.
CREATE FUNCTION under(bigint, text) RETURNS bytea LANGUAGE sql STABLE AS $$ SELECT int8send($1) || digest($2) $$;
CREATE FUNCTION queue_of(bigint, lane text, backlog boolean) RETURNS bytea LANGUAGE sql STABLE
  AS $$ SELECT under($1, lane) || boolsend(backlog) $$;

${helper(
  'data_of(_scope text) RETURNS bigint STABLE',
  'BEGIN RETURN (SELECT data FROM scopes WHERE key = digest(_scope)); END',
)}
${helper(
  'refuse(VARIADIC _why text[]) RETURNS void',
  `BEGIN RAISE EXCEPTION USING ERRCODE = '${REFUSED}', MESSAGE = to_json(_why)::text; END`,
)}`;
