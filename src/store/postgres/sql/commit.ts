import { helper, routine } from './routine.js';

/** A commit is one call, so its locks never wait for the process that sent it. */
export const COMMIT = [
  `CREATE TYPE change AS (
    op text, scope text, id text, kind text, json text, terms text, other text,
    number float8, backlog boolean, lanes text[], position bigint, through bigint
  );`,

  helper(
    'make_data(_scope text) RETURNS bigint',
    `DECLARE _data bigint := (SELECT data FROM scopes WHERE key = digest(_scope));
    BEGIN
      IF _data IS NOT NULL THEN RETURN _data; END IF;
      _data := (lock_scope(_scope)).data;
      IF _data IS NULL THEN UPDATE scopes SET data = nextval('ids') WHERE key = digest(_scope) RETURNING data INTO _data; END IF;
      RETURN _data;
    END`,
  ),

  helper(
    'clear_scope(_scope text, _data bigint) RETURNS void',
    `BEGIN
      IF _data IS NULL THEN RETURN; END IF;
      UPDATE scopes SET data = NULL WHERE key = digest(_scope);
      UPDATE entries SET due = NULL WHERE data = _data AND due IS NOT NULL AND data > 0;
      INSERT INTO cleared VALUES (_data);
    END`,
  ),

  helper(
    'append_row(_data bigint, _change change) RETURNS void',
    `DECLARE
      _next bigint := 1 + coalesce((SELECT position FROM timeline WHERE data = _data ORDER BY position DESC LIMIT 1), 0);
      _key bytea := under(_data, _change.id); _terms text := _change.terms; _lane text; _write record;
    BEGIN
      IF _change.position IS DISTINCT FROM _next THEN
        PERFORM refuse('not-next', _change.scope, _change.position::text, _next::text);
      END IF;
      IF _change.kind = 'write' THEN
        SELECT terms, position INTO _write FROM writes WHERE key = _key;
        IF NOT FOUND OR _write.position IS NOT NULL THEN PERFORM refuse('not-unread', _change.scope, _change.id); END IF;
        _terms := _write.terms;
        UPDATE writes SET position = _next, terms = NULL, reserved = false WHERE key = _key;
      END IF;
      FOREACH _lane IN ARRAY coalesce(_change.lanes, '{}') LOOP
        FOR _write IN SELECT key, seq, terms FROM writes
          WHERE queue = queue_of(_data, _lane, true) AND position IS NULL AND seq <= _change.through
        LOOP
          UPDATE writes SET position = _next, left_out = true, terms = NULL, reserved = false WHERE key = _write.key;
          PERFORM add_document(_data, _next, _write.seq, _write.key, _write.terms);
        END LOOP;
      END LOOP;
      INSERT INTO timeline VALUES (_data, _next, _change.kind, _key, _change.json);
      PERFORM add_document(_data, _next, 0, NULL, _terms);
    END`,
  ),

  helper(
    'erase_write(_data bigint, _id text) RETURNS void',
    `DECLARE _position bigint; _seq bigint;
    BEGIN
      DELETE FROM writes WHERE key = under(_data, _id)
      RETURNING position, CASE WHEN left_out THEN seq ELSE 0 END INTO _position, _seq;
      DELETE FROM documents WHERE data = _data AND position = _position AND seq = _seq;
      IF _seq = 0 THEN UPDATE timeline SET kind = 'notice', write = NULL WHERE data = _data AND position = _position; END IF;
    END`,
  ),

  helper(
    'tell(_self text, _change change) RETURNS void',
    `DECLARE _to text := _change.other; _recipient text;
    BEGIN
      IF _change.kind = 'holder' THEN SELECT holder INTO _to FROM scopes WHERE key = digest(_change.scope); END IF;
      FOR _recipient IN SELECT name FROM processes WHERE expires > clock_timestamp()
        AND CASE WHEN _change.kind = 'others' THEN name <> _self ELSE name = _to END
      LOOP
        INSERT INTO letters (recipient, sender, json) VALUES (_recipient, _self, _change.json);
        PERFORM pg_notify(channel(), _recipient);
      END LOOP;
      IF NOT FOUND AND _change.kind = 'holder' THEN PERFORM pg_notify(channel(), ''); END IF;
    END`,
  ),

  // Brings a locked scope's row up to date with its entries.
  helper(
    'settle(_scope text) RETURNS void',
    `DECLARE _row scopes; _due float8; _arrival bigint;
    BEGIN
      SELECT * INTO _row FROM scopes WHERE key = digest(_scope);
      SELECT due, id INTO _due, _arrival FROM entries WHERE data = _row.data AND due IS NOT NULL AND data > 0
      ORDER BY due, id LIMIT 1;
      IF _row.data IS NULL AND _row.holder IS NULL THEN DELETE FROM scopes WHERE key = _row.key;
      ELSIF (_row.due, _row.arrival) IS DISTINCT FROM (_due, _arrival) THEN
        UPDATE scopes SET due = _due, arrival = _arrival WHERE key = _row.key;
      END IF;
    END`,
  ),

  routine(
    'apply(_self text, _locks text[], _changes json) RETURNS void',
    `DECLARE _change change; _scope text; _data bigint; _holder text;
    BEGIN
      FOREACH _scope IN ARRAY _locks LOOP PERFORM lock_scope(_scope); END LOOP;
      _scope := NULL;
      FOR _change IN SELECT * FROM json_populate_recordset(NULL::change, _changes) LOOP
        IF _change.scope IS DISTINCT FROM _scope THEN
          _scope := _change.scope;
          SELECT data INTO _data FROM scopes WHERE key = digest(_scope);
        END IF;
        IF _data IS NULL AND _change.op IN ('accept', 'append', 'put', 'swap') THEN _data := make_data(_scope); END IF;
        CASE _change.op
        WHEN 'fenced' THEN
          SELECT holder INTO _holder FROM scopes WHERE key = digest(_scope) AND token = _change.through;
          IF NOT alive(_holder) THEN PERFORM refuse('fenced', _scope); END IF;
        WHEN 'put' THEN
          INSERT INTO entries (shelf, key, data, due, name, json)
          VALUES (under(_data, _change.kind), digest(_change.id), _data, _change.number, _change.id, _change.json)
          ON CONFLICT (shelf, key) DO UPDATE SET due = excluded.due, json = excluded.json;
        WHEN 'delete' THEN
          DELETE FROM entries WHERE shelf = under(_data, _change.kind) AND key = digest(_change.id);
        WHEN 'swap' THEN
          IF _change.other IS NULL THEN
            INSERT INTO entries (shelf, key, data, name, json)
            VALUES (under(_data, _change.kind), digest(_change.id), _data, _change.id, _change.json)
            ON CONFLICT DO NOTHING;
          ELSE
            UPDATE entries SET due = NULL, json = _change.json
            WHERE shelf = under(_data, _change.kind) AND key = digest(_change.id) AND json = _change.other;
          END IF;
          IF NOT FOUND THEN PERFORM refuse('conflict'); END IF;
        WHEN 'accept' THEN
          INSERT INTO writes (key, data, seq, queue, message, weight, terms, json) VALUES (
            under(_data, _change.id), _data, nextval('seqs'), queue_of(_data, _change.kind, _change.backlog),
            digest(_change.other), _change.number, _change.terms, _change.json
          ) ON CONFLICT DO NOTHING;
          IF NOT FOUND THEN PERFORM refuse('duplicate', _scope, _change.id); END IF;
        WHEN 'withdraw' THEN
          DELETE FROM writes WHERE key = under(_data, _change.id) AND position + 0 IS NULL;
        WHEN 'still-unread' THEN
          PERFORM FROM writes WHERE key = under(_data, _change.id) AND position + 0 IS NULL AND NOT reserved;
          IF NOT FOUND THEN PERFORM refuse('conflict'); END IF;
        WHEN 'fate' THEN
          UPDATE writes SET fate = _change.json WHERE key = under(_data, _change.id);
        WHEN 'append' THEN PERFORM append_row(_data, _change);
        WHEN 'erase' THEN PERFORM erase_write(_data, _change.id);
        WHEN 'tell' THEN PERFORM tell(_self, _change);
        WHEN 'replace' THEN
          UPDATE timeline SET json = _change.json WHERE data = _data AND position = _change.position AND kind = _change.kind;
          IF FOUND THEN
            DELETE FROM documents WHERE data = _data AND position = _change.position AND seq = 0;
            PERFORM add_document(_data, _change.position, 0, NULL, _change.terms);
          END IF;
        WHEN 'clear' THEN
          PERFORM clear_scope(_scope, _data);
          _data := NULL;
        WHEN 'move' THEN
          IF EXISTS (SELECT FROM timeline WHERE data = _data)
            OR EXISTS (SELECT FROM writes WHERE data = _data AND position IS NULL AND data > 0)
          THEN PERFORM refuse('not-empty', _scope); END IF;
          PERFORM clear_scope(_scope, _data);
          SELECT data INTO _data FROM scopes WHERE key = digest(_change.other);
          UPDATE scopes SET data = NULL WHERE key = digest(_change.other);
          UPDATE scopes SET data = _data WHERE key = digest(_scope);
        END CASE;
      END LOOP;
      FOREACH _scope IN ARRAY _locks LOOP PERFORM settle(_scope); END LOOP;
    END`,
  ),

  // All or none, under the lock that a `still-unread` has. The seq tells a write from a later one of the same id.
  routine(
    'reserve(_scope text, _ids text[], _seqs bigint[]) RETURNS text',
    `DECLARE _data bigint; _keys bytea[];
    BEGIN
      SELECT data INTO _data FROM scopes WHERE key = digest(_scope) FOR UPDATE;
      _keys := ARRAY(SELECT key FROM unnest(_ids, _seqs) AS wanted (id, seq)
        JOIN writes ON key = under(_data, wanted.id) AND writes.seq = wanted.seq AND position + 0 IS NULL);
      IF cardinality(_keys) < cardinality(_ids) THEN RETURN NULL; END IF;
      UPDATE writes SET reserved = true WHERE key = ANY (_keys);
      RETURN 'reserved';
    END`,
  ),

  // Removes a slice of what was cleared, and says whether there was any.
  routine(
    'sweep(_slice bigint) RETURNS text',
    `DECLARE _data bigint; _any boolean := false;
    BEGIN
      PERFORM drop_dead_letters();
      SELECT data INTO _data FROM cleared ORDER BY data LIMIT 1 FOR UPDATE;
      IF NOT FOUND THEN RETURN NULL; END IF;
      ${Object.entries({
        documents: 'data = _data',
        timeline: 'data = _data',
        writes: 'key >= int8send(_data) AND key < int8send(_data + 1)',
        entries: 'shelf >= int8send(_data) AND shelf < int8send(_data + 1)',
      })
        .map(
          ([table, ours]) => `
          DELETE FROM ${table} WHERE ctid = ANY (ARRAY(SELECT ctid FROM ${table} WHERE ${ours} LIMIT _slice));
          _any := _any OR FOUND;`,
        )
        .join('')}
      IF NOT _any THEN DELETE FROM cleared WHERE data = _data; END IF;
      RETURN 'more';
    END`,
  ),
].join('\n');
