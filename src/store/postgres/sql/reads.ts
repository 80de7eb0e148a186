import { routine } from './routine.js';
import { IS_CONVERSATION, sortable } from './tables.js';

/** A stable function sees one snapshot throughout. */
const read = (head: string, body: string, variables = '') =>
  routine(`${head} STABLE`, `DECLARE _data bigint := data_of(_scope); ${variables} BEGIN ${body} END`);

const page = (where: string) => `
  IF _newest THEN
    RETURN QUERY SELECT seq::text, json FROM writes WHERE ${where} AND seq < _past ORDER BY writes.seq DESC LIMIT _limit;
  ELSE
    RETURN QUERY SELECT seq::text, json FROM writes WHERE ${where} AND seq > _past ORDER BY writes.seq LIMIT _limit;
  END IF;`;

export const READS = [
  read(
    'list_entries(_scope text, _kinds text[]) RETURNS TABLE (_kind text, _key text, _json text)',
    `FOREACH _kind IN ARRAY _kinds LOOP
      RETURN QUERY SELECT _kind, name, json FROM entries WHERE shelf = under(_data, _kind) ORDER BY id;
    END LOOP;`,
  ),

  read(
    'lookup(_scope text, _kind text, _keys text[]) RETURNS SETOF text',
    `RETURN QUERY SELECT (SELECT json FROM entries WHERE shelf = under(_data, _kind) AND key = digest(wanted))
      FROM unnest(_keys) AS wanted;`,
  ),

  read(
    'count_entries(_scope text, _kind text) RETURNS text',
    'RETURN (SELECT count(*) FROM entries WHERE shelf = under(_data, _kind));',
  ),

  // The first row is the next time, and the rest are scopes.
  routine(
    'due_scopes(_now float8) RETURNS SETOF text STABLE',
    `BEGIN
      RETURN NEXT (SELECT due FROM entries WHERE due >= '-infinity' AND due > _now ORDER BY due LIMIT 1);
      RETURN QUERY SELECT (SELECT name FROM scopes WHERE scopes.data = entries.data) FROM entries
        WHERE due >= '-infinity' AND due <= _now ORDER BY due, id;
    END`,
  ),

  routine(
    'conversations(_after text, _above text, _below text, _limit bigint) RETURNS SETOF text STABLE',
    `DECLARE _past text := greatest(_after COLLATE "C", _above);
    BEGIN
      RETURN QUERY SELECT name FROM scopes WHERE ${IS_CONVERSATION}
        AND (${sortable('name')}, key) > (${sortable('_past')}, digest(_past)) AND ${sortable('name')} < _below
        ORDER BY ${sortable('name')}, key LIMIT _limit;
    END`,
  ),

  // The last row has the size of the backlog. Its lanes are merged by seq and weight, before any body is read.
  read(
    `unread(_scope text, _lanes text[], _direct float8, _backlog float8)
      RETURNS TABLE (_list text, _seq text, _json text, _reserved text)`,
    `FOREACH _lane IN ARRAY _lanes LOOP
      FOR _write IN SELECT seq, weight, json, reserved FROM writes
        WHERE queue = queue_of(_data, _lane, false) AND position IS NULL ORDER BY seq
      LOOP
        EXIT WHEN _total >= _direct;
        RETURN QUERY SELECT 'direct', _write.seq::text, _write.json, _write.reserved::text;
        _total := _total + _write.weight;
      END LOOP;
      _count := _count + (SELECT count(*) FROM writes WHERE queue = queue_of(_data, _lane, true) AND position IS NULL);
      _sum := 0;
      FOR _write IN SELECT key, weight FROM writes
        WHERE queue = queue_of(_data, _lane, true) AND position IS NULL ORDER BY seq DESC
      LOOP
        EXIT WHEN _sum >= _backlog;
        _keys := _keys || _write.key;
        _sum := _sum + _write.weight;
      END LOOP;
    END LOOP;
    _sum := 0;
    FOR _write IN SELECT seq, weight, json, reserved FROM writes WHERE key = ANY (_keys) ORDER BY seq DESC LOOP
      EXIT WHEN _sum >= _backlog;
      RETURN QUERY SELECT 'backlog', _write.seq::text, _write.json, _write.reserved::text;
      _sum := _sum + _write.weight;
    END LOOP;
    RETURN QUERY SELECT 'count', _count::text, NULL, NULL;`,
    `_lane text; _write record; _total float8 := 0; _sum float8; _count bigint := 0; _keys bytea[] := '{}';`,
  ),

  read(
    'locate(_scope text, _ids text[]) RETURNS TABLE (_reserved text, _position text, _fate text)',
    `RETURN QUERY SELECT reserved::text, position::text, fate FROM unnest(_ids) WITH ORDINALITY AS wanted (id, n)
      LEFT JOIN writes ON key = under(_data, wanted.id) ORDER BY n;`,
  ),

  read(
    'list_rows(_scope text, _from bigint, _to bigint) RETURNS TABLE (_json text, _write text)',
    `RETURN QUERY SELECT json, (SELECT json FROM writes WHERE key = write) FROM timeline
      WHERE data = _data AND position BETWEEN _from AND _to ORDER BY position;`,
  ),

  read(
    `list_writes(_scope text, _at bigint, _newest boolean, _past bigint, _limit bigint)
      RETURNS TABLE (_seq text, _json text)`,
    `IF _at IS NULL THEN ${page('data = _data AND position IS NULL AND data > 0')}
    ELSE ${page('data = _data AND left_out AND position = _at')} END IF;`,
  ),

  read(
    'find(_scope text, _id text, _message text) RETURNS TABLE (_seq text, _json text, _position text)',
    `RETURN QUERY SELECT seq::text, json, position::text FROM writes WHERE key = under(_data, _id);
    RETURN QUERY SELECT seq::text, json, position::text FROM writes WHERE message = digest(_message) AND data = _data
      ORDER BY writes.seq;`,
  ),

  routine(
    'scopes_with(_message text) RETURNS SETOF text STABLE',
    `BEGIN
      RETURN QUERY SELECT name FROM scopes
        WHERE data = ANY (ARRAY(SELECT data FROM writes WHERE message = digest(_message)));
    END`,
  ),
].join('\n');
