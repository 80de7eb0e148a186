import { helper, routine } from './routine.js';

/** A tsvector holds 1 MB. */
const VECTOR_BYTES = 500_000;
/** The index narrows by this many terms of a query. All are checked on the documents that it gives. */
const INDEXED_TERMS = 32;
/** The index gives every match, in no order. A common word fills its page from this many of the newest without it. */
const NEWEST = 500;

const MATCHES = 'coalesce(overflow, tsvector_to_array(terms)) @> _wanted';
const HIT = 'hit.position::text, hit.seq::text, (SELECT json FROM writes WHERE key = hit.write)';

/** Terms come from `termsOf`, joined by spaces, so that no parser or dictionary of the database has a say. */
export const SEARCH = [
  // Each term begins with its scope's number, so that a search never meets another scope's documents.
  `CREATE FUNCTION lexemes(bigint, text) RETURNS text[] LANGUAGE sql STABLE
    AS $$ SELECT string_to_array($1::text || ':' || replace($2, ' ', ' ' || $1::text || ':'), ' ') $$;`,

  helper(
    'add_document(_data bigint, _position bigint, _seq bigint, _write bytea, _terms text) RETURNS void',
    `DECLARE _all text[]; _overflow text[];
    BEGIN
      IF coalesce(_terms, '') = '' THEN RETURN; END IF;
      _all := lexemes(_data, _terms);
      IF pg_column_size(_all) > ${VECTOR_BYTES} THEN _overflow := _all; _all := lexemes(_data, '+'); END IF;
      INSERT INTO documents VALUES (_data, _position, _seq, _write, array_to_tsvector(_all), _overflow);
    END`,
  ),

  routine(
    'indexed(_query tsquery, _wanted text[]) RETURNS TABLE (_position bigint, _seq bigint, _write bytea) STABLE',
    `BEGIN RETURN QUERY SELECT position, seq, write FROM documents WHERE terms @@ _query AND ${MATCHES}; END`,
    { enable_bitmapscan: 'on' },
  ),

  routine(
    `search(_scope text, _terms text, _from bigint, _before bigint, _before_seq bigint, _limit bigint)
      RETURNS TABLE (_position text, _seq text, _write text) STABLE`,
    `DECLARE _data bigint := data_of(_scope); _wanted text[] := lexemes(_data, _terms); _query tsquery; hit record;
      _seen integer := 0;
    BEGIN
      FOR hit IN SELECT position, seq, write, ${MATCHES} AS matches FROM documents
        WHERE data = _data AND position >= _from AND position <= _before AND (position, seq) < (_before, _before_seq)
        ORDER BY position DESC, seq DESC LIMIT ${NEWEST}
      LOOP
        IF _limit <= 0 THEN RETURN; END IF;
        IF hit.matches THEN RETURN QUERY SELECT ${HIT}; _limit := _limit - 1; END IF;
        _seen := _seen + 1; _before := hit.position; _before_seq := hit.seq;
      END LOOP;
      IF _seen < ${NEWEST} THEN RETURN; END IF;
      _query := format('%L | %s', _data || ':+',
        (SELECT string_agg(quote_literal(term), ' & ') FROM unnest(_wanted[:${INDEXED_TERMS}]) AS term));
      FOR hit IN SELECT * FROM indexed(_query, _wanted) AS place (position, seq, write)
        WHERE position >= _from AND (position, seq) < (_before, _before_seq) ORDER BY position DESC, seq DESC LIMIT _limit
      LOOP RETURN QUERY SELECT ${HIT}; END LOOP;
    END`,
  ),
].join('\n');
