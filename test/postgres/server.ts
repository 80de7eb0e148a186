import { execFile, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';

const DEBIAN = '/usr/lib/postgresql';
const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => Number(b) - Number(a)) : [];

/** The folder of PostgreSQL's programs, if it is installed. */
export const binaries = [
  ...(process.env.PATH ?? '').split(delimiter),
  ...versions.map((version) => join(DEBIAN, version, 'bin')),
].find((folder) => ['initdb', 'postgres'].every((name) => existsSync(join(folder, name))));

/** PostgreSQL refuses to run as root. */
const NOBODY = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : undefined;

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/**
 * A server of its own on loopback, in a temporary folder. `stop` keeps the data and the port for `start`, and `remove`
 * ends both. `settings` are PostgreSQL's own.
 */
export async function startPostgres(settings = {}) {
  if (!binaries) throw new Error('PostgreSQL is not installed.');
  const folder = mkdtempSync(join(tmpdir(), 'earshot-postgres-'));
  if (NOBODY) chownSync(folder, NOBODY.uid, NOBODY.gid);
  const as = { ...NOBODY, cwd: folder, env: { LC_ALL: 'C' } };
  const init = ['-D', folder, '-U', 'earshot', '-A', 'trust', '-E', 'UTF8', '--no-sync'];
  await promisify(execFile)(join(binaries, 'initdb'), init, as);
  const port = await freePort();
  const flags = Object.entries({
    port,
    listen_addresses: '127.0.0.1',
    unix_socket_directories: '',
    fsync: 'off',
    max_connections: 200,
    ...settings,
  }).map(([name, value]) => `--${name}=${value}`);

  let child = null;
  const abandon = () => child?.kill('SIGQUIT');
  process.once('exit', abandon);
  const server = {
    port,
    folder,
    url: `postgres://earshot@127.0.0.1:${port}/postgres`,
    start: () =>
      new Promise((resolve, reject) => {
        child = spawn(join(binaries, 'postgres'), ['-D', folder, ...flags], {
          ...as,
          stdio: ['ignore', 'ignore', 'pipe'],
        });
        let log = '';
        child.stderr.on('data', (chunk) => {
          log = log.slice(-2000) + chunk;
          if (log.includes('ready to accept connections')) resolve(server);
        });
        child.once('error', reject).once('exit', () => {
          child = null;
          reject(new Error(`PostgreSQL did not start:\n${log}`));
        });
      }),
    /** With `crash` it writes no checkpoint, and recovers at the next start. */
    async stop({ crash = false } = {}) {
      if (child?.kill(crash ? 'SIGQUIT' : 'SIGINT')) await once(child, 'exit');
    },
    async restart(how) {
      await server.stop(how);
      await server.start();
    },
    async remove() {
      await server.stop({ crash: true });
      process.off('exit', abandon);
      rmSync(folder, { recursive: true, force: true });
    },
  };
  return server.start();
}

export const freshSchema = () => `test_${randomUUID().replaceAll('-', '')}`;
