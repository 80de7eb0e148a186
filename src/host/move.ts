import { parseArgs } from 'node:util';
import { moveToPostgres } from '../store/move.js';
import { type Command, type Surroundings, UsageError } from './command.js';
import { isPostgresUrl, newPool } from './pool.js';

/** Progress is noted in steps of this many percent. */
const STEP = 5;

export const move: Command = {
  summary: 'Copy a SQLite store into PostgreSQL, whole',
  help: `Usage: earshot move <folder> [--to <url>] [--schema <name>] [--json]

Copies all of the SQLite store in <folder> into PostgreSQL, or none of it.
Stop its host first. The folder is left as it is.

Options:
  --to <url>       The database, as postgres://user@host/name. The default is DATABASE_URL,
                   or else the PG* variables if PGHOST or PGDATABASE is set
  --schema <name>  The schema to fill, which must be missing or empty (default: earshot)
  --json           Print the result as JSON`,

  async run(args, { env, signal, print, note }) {
    const { values, positionals } = parseArgs({
      args,
      allowPositionals: true,
      options: { to: { type: 'string' }, schema: { type: 'string' }, json: { type: 'boolean' } },
    });
    const [folder, ...more] = positionals;
    if (!folder || folder.includes('://') || more.length > 0)
      throw new UsageError('Name one folder, and give the database with --to.');
    if (values.schema?.includes('://'))
      throw new UsageError('Give --schema a name, and the database with --to.');
    const pool = await newPool(urlOf(values.to, env), 1, 'Nothing was moved');
    let noted = -1;
    const onProgress = ({ done, total }: { done: number; total: number }) => {
      const percent = total === 0 ? 100 : Math.floor((100 * done) / total / STEP) * STEP;
      if (percent > noted) note(`Sent ${done} of ${total} records (${percent}%).`);
      noted = percent;
    };
    try {
      const moved = await moveToPostgres(folder, pool, { schema: values.schema, signal, onProgress });
      const counts = Object.entries(moved).map(([name, count]) => `${name}: ${count}`);
      print(
        values.json
          ? JSON.stringify(moved)
          : `Moved the store (${counts.join(', ')}).\nStart the host with postgresStore() in place of the folder.`,
      );
    } finally {
      await pool.end();
    }
  },
};

/** With no URL, pg reads the PG* variables itself. With none of those it would guess a database, so that is refused. */
function urlOf(to: string | undefined, env: Surroundings['env']): string | undefined {
  const url = to ?? (env.DATABASE_URL || undefined);
  if (url === undefined && !env.PGHOST && !env.PGDATABASE)
    throw new UsageError('No database was named. Give --to, or set DATABASE_URL or PGHOST and its like.');
  if (url !== undefined && !isPostgresUrl(url))
    throw new UsageError(`${to === undefined ? 'DATABASE_URL' : '--to'} must begin with postgres://.`);
  return url;
}
