import { quoteName, quoteText } from './encoding.js';
import { CLAIMS } from './sql/claims.js';
import { COMMIT } from './sql/commit.js';
import { LEASES } from './sql/leases.js';
import { LOAD } from './sql/load.js';
import { READS } from './sql/reads.js';
import { REFUSED } from './sql/routine.js';
import { SEARCH } from './sql/search.js';
import { TABLES } from './sql/tables.js';

/** Each step makes the next format from the one before, the first from an empty schema. */
const MIGRATIONS = [[TABLES, LEASES, CLAIMS, SEARCH, COMMIT, READS, LOAD].join('\n')];

export const FORMAT = MIGRATIONS.length;

/** "Ears" in ASCII, which sets our advisory locks apart from the host's. */
const LOCKS = 0x45617273;

const refuse = (...why: string[]) =>
  `RAISE EXCEPTION USING ERRCODE = '${REFUSED}', MESSAGE = json_build_array(${why.join(', ')})::text;`;

/** The statement that makes or upgrades the schema. It is only one, so a process that freezes cannot keep the lock. */
export function migration(schema: string): string {
  const name = quoteText(schema);
  const steps = MIGRATIONS.map(
    (step, from) => `IF _version <= ${from} THEN
      EXECUTE ${quoteText(step)};
      UPDATE earshot_format SET version = ${from + 1};
    END IF;`,
  );
  const block = `DECLARE _schema oid; _version integer := 0;
  BEGIN
    PERFORM pg_catalog.set_config('search_path', ${quoteText(`${quoteName(schema)}, pg_temp`)}, true);
    IF current_setting('server_encoding') <> 'UTF8' THEN ${refuse("'setting'", "'server_encoding'", "'UTF8'")} END IF;
    IF current_setting('transaction_isolation') <> 'read committed' THEN
      ${refuse("'setting'", "'default_transaction_isolation'", "'read committed'")}
    END IF;
    PERFORM pg_advisory_xact_lock(${LOCKS}, hashtext(${name}));
    SELECT oid INTO _schema FROM pg_namespace WHERE nspname = ${name};
    IF NOT FOUND THEN CREATE SCHEMA ${quoteName(schema)};
    ELSIF EXISTS (SELECT FROM pg_class WHERE relnamespace = _schema AND relname = 'earshot_format') THEN
      SELECT version INTO _version FROM ${quoteName(schema)}.earshot_format;
      IF NOT FOUND THEN ${refuse("'foreign'", name)} END IF;
    ELSIF EXISTS (SELECT FROM pg_class WHERE relnamespace = _schema)
      OR EXISTS (SELECT FROM pg_proc WHERE pronamespace = _schema) THEN ${refuse("'foreign'", name)}
    END IF;
    IF _version > ${MIGRATIONS.length} THEN ${refuse("'newer'", name, '_version::text', `'${MIGRATIONS.length}'`)} END IF;
    ${steps.join('\n')}
  END`;
  return `DO ${quoteText(block)}`;
}
