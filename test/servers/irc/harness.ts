import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { createInterface } from 'node:readline';
import { ircServer } from 'earshot/irc';
import { Client } from 'irc-framework';
import { onTestFinished } from 'vitest';
import { world } from '../../harness.js';
import { HOST, listen } from './ngircd.js';

/** A list that can be waited on. */
export function feed() {
  const all = [];
  const waiters = new Set();
  return {
    all,
    push(item) {
      all.push(item);
      for (const check of waiters) check();
    },
    /** The `count`th item, past or future, that `wanted` picks. */
    find: (wanted, count = 1) =>
      new Promise((resolve) => {
        const check = () => {
          const found = all.filter((item) => (wanted.test ? wanted.test(item) : wanted(item)))[count - 1];
          if (found !== undefined && waiters.delete(check)) resolve(found);
        };
        waiters.add(check);
        check();
      }),
  };
}

/** Somebody on a real client, who has joined `channels`. */
export async function person(port, nick, { channels = ['#general'], ...options } = {}) {
  const client = new Client();
  const lines = feed();
  let pings = 0;
  client.on('raw', ({ line, from_server }) => from_server && lines.push(line.replace(/\r\n$/, '')));
  client.connect({ host: HOST, port, nick, username: nick, auto_reconnect: false, ...options });
  const gone = new Promise((resolve) => client.on('close', resolve));
  const self = {
    lines,
    /** Resolves once the server has dealt with these, and has passed on all that came before. */
    async send(...commands) {
      const token = `sync${++pings}`;
      for (const command of [...commands, `PING ${token}`]) client.raw(command);
      await lines.find((line) => line.endsWith(token));
    },
    say: (target, text) => self.send(`PRIVMSG ${target} :${text}`),
    /** All that the agent has said to this person or in their channels. */
    async heard() {
      await self.send();
      return lines.all.flatMap((line) => /^:helper\S* PRIVMSG (.*)/s.exec(line)?.[1] ?? []);
    },
    quit() {
      client.quit('bye');
      return gone;
    },
  };
  onTestFinished(self.quit);
  await lines.find(/ 001 /);
  await self.send(...channels.map((channel) => `JOIN ${channel}`));
  return self;
}

/** The scenarios' world with the agent on IRC, and feeds of what it stored and reported. */
export async function onIrc(port, script = [], { irc: options, ...rest } = {}) {
  const irc = ircServer({
    host: HOST,
    port,
    tls: false,
    nick: 'helper',
    channels: ['#general'],
    flood: { intervalMs: 0 },
    ...options,
  });
  const [stored, reports] = [feed(), feed()];
  const watched = {
    ...irc,
    start: (given) =>
      irc.start(
        Object.create(given, {
          incoming: { value: (message) => given.incoming(message).finally(() => stored.push(message)) },
          report: {
            value(error) {
              given.report(error);
              reports.push(error.message);
            },
          },
        }),
      ),
  };
  const w = await world(script, { servers: [watched], ...rest });
  return Object.assign(w, {
    stored,
    reports,
    post: (text, channelId = '#general', more = {}) => irc.publish({ channelId, text, key: 'k', ...more }),
    /** Resolves with the message, once it is stored and the agent has done with it. */
    async after(text) {
      const message = await stored.find(({ content }) => content.includes(text));
      await w.idle();
      return message;
    },
  });
}

/** A server on loopback that hands each line to `onLine`, which `accept` returns for each socket. */
export async function lineServer(accept) {
  const sockets = new Set();
  const lines = feed();
  const server = createServer((socket) => {
    sockets.add(socket.setNoDelay().on('close', () => sockets.delete(socket)));
    // The agent resets its socket when it hangs up.
    socket.on('error', () => {});
    const onLine = accept(socket);
    createInterface({ input: socket })
      .on('error', () => {})
      .on('line', (line) => {
        onLine(line);
        lines.push(line);
      });
  });
  const cut = () => {
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(async () => {
    cut();
    await once(server.close(), 'close');
  });
  const send = (line) => {
    for (const socket of sockets) socket.write(`${line}\r\n`);
  };
  return { port: await listen(server), lines, cut, send };
}

/** Stands between the agent and the server at `port`. It refuses connections while `down`, and drops what `drops` picks. */
export async function relay(port) {
  const self = await lineServer((socket) => {
    if (self.down) {
      socket.destroy();
      return () => {};
    }
    const upstream = connect(port, HOST).setNoDelay();
    upstream.on('error', () => socket.destroy()).pipe(socket);
    socket.on('close', () => upstream.destroy());
    return (line) => self.drops?.(line) || upstream.write(`${line}\r\n`);
  });
  return self;
}
