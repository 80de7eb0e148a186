import { routine } from './routine.js';

const REFUSE_IF_IN_USE = `IF EXISTS (SELECT FROM processes WHERE expires > clock_timestamp())
  THEN PERFORM refuse('in-use', current_schema()); END IF;`;

/** Filling an empty store from another, in calls that share one transaction. */
export const LOAD = [
  // A store that is in use is refused before the lock would hold up its processes, and again under it.
  routine(
    'begin_load() RETURNS void',
    `BEGIN
      ${REFUSE_IF_IN_USE}
      LOCK TABLE processes, scopes IN EXCLUSIVE MODE;
      ${REFUSE_IF_IN_USE}
      IF EXISTS (SELECT FROM writes) OR EXISTS (SELECT FROM timeline) OR EXISTS (SELECT FROM entries)
      THEN PERFORM refuse('occupied', current_schema()); END IF;
      DELETE FROM scopes;
      DELETE FROM cleared;
    END`,
  ),

  routine(
    'load(_items json) RETURNS void',
    `DECLARE _item record; _key bytea;
    BEGIN
      FOR _item IN SELECT * FROM json_to_recordset(_items) AS item (
        type text, data bigint, id text, kind text, json text, terms text, other text, number float8,
        backlog boolean, position bigint, seq bigint, left_out boolean, fate text
      ) LOOP
        _key := under(_item.data, _item.id);
        CASE _item.type
        WHEN 'write' THEN
          INSERT INTO writes (key, data, seq, queue, message, weight, position, left_out, fate, terms, json) VALUES (
            _key, _item.data, _item.seq, queue_of(_item.data, _item.kind, _item.backlog), digest(_item.other),
            _item.number, _item.position, _item.left_out, _item.fate,
            CASE WHEN _item.position IS NULL THEN _item.terms END, _item.json
          );
          IF _item.left_out THEN PERFORM add_document(_item.data, _item.position, _item.seq, _key, _item.terms);
          ELSIF _item.position IS NOT NULL THEN PERFORM add_document(_item.data, _item.position, 0, NULL, _item.terms);
          END IF;
        WHEN 'row' THEN
          INSERT INTO timeline VALUES (_item.data, _item.position, _item.kind, _key, _item.json);
          PERFORM add_document(_item.data, _item.position, 0, NULL, _item.terms);
        WHEN 'entry' THEN
          INSERT INTO entries (shelf, key, data, id, due, name, json)
          VALUES (under(_item.data, _item.kind), digest(_item.id), _item.data, _item.seq, _item.number, _item.id, _item.json);
        WHEN 'scope' THEN
          PERFORM lock_scope(_item.id);
          UPDATE scopes SET data = _item.data WHERE key = digest(_item.id);
          PERFORM settle(_item.id);
        END CASE;
      END LOOP;
    END`,
  ),

  routine(
    'end_load(_last_id bigint, _last_seq bigint) RETURNS void',
    `BEGIN
      PERFORM setval('ids', greatest(nextval('ids'), _last_id)), setval('seqs', greatest(nextval('seqs'), _last_seq));
    END`,
  ),
].join('\n');
