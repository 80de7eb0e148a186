import { helper, routine } from './routine.js';

/** Processes, their leases and their letters. Nothing here waits for a scope, so no commit can hold up a beat. */
export const LEASES = [
  `CREATE FUNCTION channel() RETURNS text LANGUAGE sql STABLE
    AS $$ SELECT 'earshot_' || left(encode(digest(current_schema()), 'hex'), 32) $$;`,

  helper(
    'alive(_name text) RETURNS boolean',
    'BEGIN RETURN EXISTS (SELECT FROM processes WHERE name = _name AND expires > clock_timestamp()); END',
  ),

  // The caller has locked these scopes. One that has nothing and no holder needs no row.
  helper(
    'set_free(_keys bytea[]) RETURNS void',
    `BEGIN
      DELETE FROM scopes WHERE key = ANY (_keys) AND data + 0 IS NULL;
      UPDATE scopes SET holder = NULL, token = NULL, ticket = NULL WHERE key = ANY (_keys);
    END`,
  ),

  // A dead process keeps its row until it holds nothing, so that what is skipped now is found next time.
  helper(
    'reap() RETURNS void',
    `DECLARE _dead text; _keys bytea[];
    BEGIN
      FOR _dead IN SELECT name FROM processes WHERE expires <= clock_timestamp() FOR UPDATE SKIP LOCKED LOOP
        _keys := ARRAY(SELECT key FROM scopes WHERE holder = _dead FOR UPDATE SKIP LOCKED);
        PERFORM set_free(_keys);
        IF cardinality(_keys) > 0 THEN PERFORM pg_notify(channel(), ''); END IF;
        DELETE FROM processes WHERE name = _dead AND NOT EXISTS (SELECT FROM scopes WHERE holder = _dead);
      END LOOP;
    END`,
  ),

  routine('subscribe() RETURNS void', `BEGIN EXECUTE format('LISTEN %I', channel()); END`),

  routine(
    'enter(_self text, _ms float8) RETURNS void',
    `BEGIN
      INSERT INTO processes (name, expires) VALUES (_self, clock_timestamp() + _ms * interval '1 ms')
      ON CONFLICT DO NOTHING;
    END`,
  ),

  routine(
    'renew(_self text, _ms float8, _heard bigint[]) RETURNS void',
    `BEGIN
      UPDATE processes SET expires = clock_timestamp() + _ms * interval '1 ms'
      WHERE name = _self AND expires > clock_timestamp();
      IF FOUND THEN DELETE FROM letters WHERE recipient = _self AND id = ANY (_heard); END IF;
      PERFORM reap();
    END`,
  ),

  // A row for each live process, which has no id, and then the letters, up to the one that reaches _bytes.
  routine(
    'receive(_self text, _heard bigint[], _limit bigint, _bytes bigint) RETURNS TABLE (_id text, _from text, _json text)',
    `BEGIN
      RETURN QUERY SELECT NULL, name, NULL FROM processes WHERE expires > clock_timestamp() ORDER BY name;
      RETURN QUERY SELECT id::text, sender, json FROM (
        SELECT *, sum(octet_length(json)) OVER (ORDER BY id) - octet_length(json) AS ahead FROM letters
        WHERE recipient = _self AND id NOT IN (SELECT unnest(_heard)) ORDER BY id LIMIT _limit
      ) AS waiting WHERE ahead < _bytes ORDER BY waiting.id;
    END`,
  ),

  routine(
    'leave(_self text) RETURNS void',
    `BEGIN
      UPDATE processes SET expires = '-infinity' WHERE name = _self;
      PERFORM reap();
      PERFORM drop_dead_letters();
    END`,
  ),

  helper(
    'drop_dead_letters() RETURNS void',
    `BEGIN
      DELETE FROM letters WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM letters WHERE recipient NOT IN (SELECT name FROM processes) FOR UPDATE SKIP LOCKED));
    END`,
  ),
].join('\n');
