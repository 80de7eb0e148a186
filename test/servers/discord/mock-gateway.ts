import { WebSocketServer } from 'ws';

const OP = { dispatch: 0, heartbeat: 1, identify: 2, resume: 6, invalidSession: 9, hello: 10, ack: 11 };
const INTENT = { guilds: 1 << 0, guildMessages: 1 << 9, directMessages: 1 << 12, messageContent: 1 << 15 };

/** The gateway, with one session at a time. A session outlives its socket, and replays its events on a resume. */
export class MockGateway {
  identifies = 0;
  resumes = 0;
  /** Whether the developer portal has the Message Content intent on. */
  contentIntent = true;
  /** While it is an array, handshakes are not answered and their sockets collect in it. */
  stalled;
  #session;

  constructor(discord) {
    this.discord = discord;
    this.server = new WebSocketServer({ noServer: true });
    discord.http.on('upgrade', (request, socket, head) => {
      discord.requests.push('UPGRADE');
      if (this.stalled) this.stalled.push(socket);
      else this.server.handleUpgrade(request, socket, head, (client) => this.#greet(client));
      discord.changed();
    });
  }

  get connections() {
    return this.server.clients.size;
  }

  dispatch(t, d) {
    const session = this.#session;
    if (!session) return;
    if (t.startsWith('MESSAGE_')) {
      if (!(session.intents & (d.guild_id ? INTENT.guildMessages : INTENT.directMessages))) return;
      if (d.guild_id && !(session.intents & INTENT.messageContent))
        d = { ...d, content: '', attachments: [] };
    } else if (/^(GUILD|CHANNEL|THREAD)_/.test(t) && !(session.intents & INTENT.guilds)) return;
    const packet = JSON.stringify({ op: OP.dispatch, t, d, s: session.sent.length + 1 });
    session.sent.push(packet);
    session.socket?.send(packet);
  }

  /** Cuts the connection. With `forget`, the session cannot be resumed. */
  drop({ forget = false } = {}) {
    for (const socket of this.server.clients) socket.terminate();
    if (forget) this.#session = undefined;
    else if (this.#session) this.#session.socket = undefined;
  }

  #greet(socket) {
    const send = (op, d) => socket.send(JSON.stringify({ op, d }));
    socket.on('close', (code) => {
      if (this.#session?.socket === socket && [1000, 1001].includes(code)) this.#session = undefined;
      this.discord.changed();
    });
    socket.on('message', (data) => {
      const { op, d } = JSON.parse(data);
      const identified = this.#session?.socket === socket;
      if (op === OP.heartbeat) send(OP.ack);
      else if (op !== OP.identify && op !== OP.resume) socket.close(identified ? 4001 : 4003);
      else if (identified) socket.close(4005);
      else if (d.token !== this.discord.token) socket.close(4004);
      else if (op === OP.identify) this.#identify(socket, d);
      else if (d.session_id === this.#session?.id) this.#resume(socket, d);
      else send(OP.invalidSession, false);
      this.discord.changed();
    });
    send(OP.hello, { heartbeat_interval: 41_250 });
  }

  #identify(socket, { intents }) {
    if (intents & INTENT.messageContent && !this.contentIntent) return socket.close(4014);
    const { guilds, users, origin } = this.discord;
    this.#session = { id: `session-${++this.identifies}`, socket, intents, sent: [] };
    this.dispatch('READY', {
      v: 10,
      user: users[0],
      guilds: guilds.map(({ id }) => ({ id, unavailable: true })),
      session_id: this.#session.id,
      resume_gateway_url: origin.replace('http', 'ws'),
      application: { id: users[0].id, flags: 0 },
    });
    for (const guild of guilds) this.dispatch('GUILD_CREATE', this.discord.describe(guild));
  }

  #resume(socket, { seq }) {
    this.resumes++;
    this.#session.socket = socket;
    for (const packet of this.#session.sent.slice(seq)) socket.send(packet);
    this.dispatch('RESUMED', {});
  }
}
