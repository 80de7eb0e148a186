import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { inject, onTestFinished } from 'vitest';

/** A relay to the shared server, in which a test makes the faults of a network. */
export async function wire() {
  const url = new URL(inject('postgresUrl'));
  const port = Number(url.port);
  const links = new Set();
  const traps = [];
  let silent = false;
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ port, host: '127.0.0.1', noDelay: true });
    const link = { near, far, mute: silent, held: undefined, losing: false };
    links.add(link);
    near.on('data', (bytes) => {
      const at = traps.findIndex(({ text }) => bytes.includes(text));
      if (at >= 0) traps.splice(at, 1)[0].spring(link);
      if (link.held) link.held.push(bytes);
      else if (!link.mute) far.write(bytes);
    });
    far.on('data', (bytes) => (link.losing ? near.destroy() : link.mute || near.write(bytes)));
    near.on('error', () => {}).on('close', () => link.held || far.end());
    far.on('error', () => {}).on('close', () => near.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  url.port = server.address().port;
  const cut = () => {
    for (const { near, far } of links) for (const socket of [near, far]) socket.destroy();
  };
  onTestFinished(() => {
    cut();
    server.close();
  });
  const trap = (routine, spring) =>
    new Promise((resolve) => traps.push({ text: `.${routine}(`, spring: (link) => resolve(spring(link)) }));
  return {
    url: url.href,
    /** The connections that exist now pass nothing more. With `all`, nor do new ones until `mend`. */
    silence({ all = false } = {}) {
      silent = all;
      for (const link of links) link.mute = true;
    },
    mend() {
      silent = false;
      cut();
    },
    /** The next call of this routine runs, and its connection drops in place of the answer. */
    loseAnswer: (routine) =>
      trap(routine, (link) => {
        link.losing = true;
      }),
    /** The next call of this routine stays on its way. Resolves with what delivers it and awaits the answer. */
    delay: (routine) =>
      trap(routine, (link) => {
        link.held = [];
        return () => once(link.far.end(Buffer.concat(link.held)), 'close');
      }),
  };
}
