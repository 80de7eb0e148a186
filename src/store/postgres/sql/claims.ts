import { helper, routine } from './routine.js';

/** Who holds which scope. */
export const CLAIMS = [
  // JSON does not escape a slash, so the text before the first is the agent's name, less its closing quote.
  helper(
    'lock_scope(_scope text) RETURNS scopes',
    `DECLARE _row scopes;
    BEGIN
      LOOP
        SELECT * INTO _row FROM scopes WHERE key = digest(_scope) FOR UPDATE;
        IF FOUND THEN RETURN _row; END IF;
        INSERT INTO scopes (key, name, agent) VALUES (digest(_scope), _scope,
          CASE WHEN strpos(_scope, '/') > 0 THEN digest(split_part(_scope, '/', 1) || '"') END)
        ON CONFLICT DO NOTHING;
      END LOOP;
    END`,
  ),

  // The lock keeps the process from being reaped, and the ticket from being revoked, until the claim is stored.
  helper(
    'admit(_self text, _ticket bigint) RETURNS void',
    `DECLARE _revoked bigint;
    BEGIN
      PERFORM FROM processes WHERE name = _self FOR KEY SHARE;
      SELECT revoked INTO _revoked FROM processes WHERE name = _self AND expires > clock_timestamp();
      IF NOT FOUND THEN PERFORM refuse('lapsed'); END IF;
      IF _ticket <= _revoked THEN PERFORM refuse('revoked'); END IF;
    END`,
  ),

  // The update waits for a renewal that is under way, so a lease that was seen to end stays ended.
  routine(
    'claim(_self text, _ticket bigint, _scope text) RETURNS TABLE (_token text, _holder text)',
    `DECLARE _row scopes := lock_scope(_scope);
    BEGIN
      PERFORM admit(_self, _ticket);
      IF _row.holder <> _self THEN
        UPDATE processes SET expires = '-infinity' WHERE name = _row.holder AND expires <= clock_timestamp();
        IF NOT FOUND AND EXISTS (SELECT FROM processes WHERE name = _row.holder) THEN
          RETURN QUERY SELECT NULL, _row.holder;
          RETURN;
        END IF;
      END IF;
      RETURN QUERY UPDATE scopes SET holder = _self, token = nextval('tokens'), ticket = _ticket
        WHERE key = _row.key RETURNING token::text, holder;
    END`,
  ),

  // Names can be long, so this returns a count, and `taken` reads the fences.
  routine(
    'take(_self text, _ticket bigint, _now float8, _agents text[], _limit bigint) RETURNS TABLE (_count text, _next text)',
    `DECLARE _key bytea; _taken integer := 0;
    BEGIN
      PERFORM reap();
      IF NOT alive(_self) THEN PERFORM refuse('lapsed'); END IF;
      FOR _key IN
        SELECT first.key FROM unnest(_agents) AS wanted, LATERAL (
          SELECT key, due, arrival FROM scopes WHERE agent = digest(wanted) AND holder IS NULL AND due <= _now
          ORDER BY due, arrival LIMIT _limit FOR UPDATE SKIP LOCKED
        ) AS first ORDER BY due, arrival LIMIT _limit
      LOOP
        IF _taken = 0 THEN PERFORM admit(_self, _ticket); END IF;
        UPDATE scopes SET holder = _self, token = nextval('tokens'), ticket = _ticket WHERE key = _key;
        _taken := _taken + 1;
      END LOOP;
      RETURN QUERY SELECT _taken::text, min(first.due)::text FROM unnest(_agents) AS wanted, LATERAL (
        SELECT due FROM scopes WHERE agent = digest(wanted) AND holder IS NULL AND due > _now ORDER BY due LIMIT 1
      ) AS first;
    END`,
  ),

  routine(
    'taken(_self text, _ticket bigint) RETURNS TABLE (_scope text, _token text) STABLE',
    `BEGIN
      RETURN QUERY SELECT name, token::text FROM scopes WHERE holder = _self AND ticket = _ticket ORDER BY scopes.token;
    END`,
  ),

  routine(
    'release(_scope text, _token bigint) RETURNS void',
    `DECLARE _row scopes;
    BEGIN
      SELECT * INTO _row FROM scopes WHERE key = digest(_scope) AND token = _token FOR UPDATE;
      IF NOT FOUND THEN RETURN; END IF;
      PERFORM set_free(ARRAY[_row.key]);
      IF _row.due <= 0 THEN PERFORM pg_notify(channel(), ''); END IF;
    END`,
  ),

  // After this, each claim up to that ticket has either been stored or never will be.
  routine(
    'revoke_tickets(_self text, _ticket bigint) RETURNS void',
    `BEGIN
      PERFORM FROM processes WHERE name = _self FOR UPDATE;
      UPDATE processes SET revoked = greatest(revoked, _ticket) WHERE name = _self;
    END`,
  ),

  routine(
    'release_tickets(_self text, _tickets bigint[]) RETURNS void',
    `DECLARE _keys bytea[] := ARRAY(SELECT key FROM scopes WHERE holder = _self AND ticket = ANY (_tickets) FOR UPDATE);
    BEGIN
      PERFORM set_free(_keys);
      IF cardinality(_keys) > 0 THEN PERFORM pg_notify(channel(), ''); END IF;
    END`,
  ),
].join('\n');
