import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { describe, it } from 'vitest';

export const HOST = '127.0.0.1';

const folders = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin', '/usr/local/sbin'];
const program = [process.env.NGIRCD ?? folders.map((folder) => join(folder, 'ngircd'))]
  .flat()
  .find(existsSync);

/** A suite that is skipped aloud where ngircd is missing, and fails there in CI. */
export function describeWithNgircd(name, suite) {
  if (program) return describe(name, suite);
  const missing = `ngircd is not installed, so the tests of "${name}" did not run. Install it, or set NGIRCD to its path.`;
  it(name, ({ skip }) => {
    if (process.env.CI === 'true') throw new Error(missing);
    // Reporters may hide the console of a test that did not fail.
    process.stderr.write(`\nSKIPPED: ${missing}\n`);
    skip(missing);
  });
}

export async function listen(server) {
  await once(server.listen(0, HOST), 'listening');
  return server.address().port;
}

/** A real server on loopback, with a plain port and one for TLS under a certificate of its own. */
export async function startNgircd({ password = '' } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'earshot-ngircd-'));
  const [config, certificate, key, empty] = ['ngircd.conf', 'cert.pem', 'key.pem', 'empty'].map((name) =>
    join(folder, name),
  );
  mkdirSync(empty);
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=irc.test -addext subjectAltName=IP:${HOST}`;
  execFileSync('openssl', [...request.split(' '), '-keyout', key, '-out', certificate], { stdio: 'pipe' });
  // Started by root, it goes on as nobody.
  chmodSync(folder, 0o755);
  chmodSync(key, 0o644);

  const probes = [createServer(), createServer()];
  const [port, tlsPort] = await Promise.all(probes.map(listen));
  await Promise.all(probes.map((probe) => once(probe.close(), 'close')));
  writeFileSync(
    config,
    `[Global]
    Name = irc.test
    Info = Tests
    MotdPhrase = Hello
    Listen = ${HOST}
    Ports = ${port}
    Password = ${password}
    [Limits]
    MaxConnectionsIP = 0
    MaxNickLength = 30
    MaxPenaltyTime = 0
    [Options]
    DNS = no
    Ident = no
    PAM = no
    IncludeDir = ${empty}
    [SSL]
    CertFile = ${certificate}
    KeyFile = ${key}
    Ports = ${tlsPort}
    `,
  );

  const child = spawn(program, ['--nodaemon', '--passive', '--config', config]);
  const closed = once(child, 'close');
  let output = '';
  await new Promise((listening, failed) => {
    child.stdout.on('data', (chunk) => {
      output += chunk;
      if (output.match(/Now listening/g)?.length === 2) listening();
    });
    closed.then(() => failed(new Error(`ngircd did not start:\n${output}`)), failed);
  });
  return {
    port,
    tlsPort,
    certificate,
    async stop() {
      child.kill('SIGKILL');
      await closed;
      rmSync(folder, { recursive: true });
    },
  };
}
