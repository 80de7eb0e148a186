import { expect, it, onTestFinished } from 'vitest';
import { binaries, startPostgres } from './server.js';
import { testPool } from './setup-pool.js';

it('has a PostgreSQL that keeps its data across a crash', async ({ skip }) => {
  if (!binaries) {
    const missing = 'PostgreSQL is not installed, so the tests of earshot/postgres cannot run.';
    if (process.env.CI === 'true') throw new Error(missing);
    process.stderr.write(`\nSKIPPED: ${missing}\n`);
    skip(missing);
  }
  const server = await startPostgres();
  onTestFinished(() => server.remove());
  const pool = testPool({ connectionString: server.url, maxUses: 1 }).on('error', () => {});
  await pool.query('CREATE TABLE kept AS SELECT 7 AS n');
  await server.restart({ crash: true });
  expect((await pool.query('SELECT n FROM kept')).rows).toEqual([{ n: 7 }]);
});
