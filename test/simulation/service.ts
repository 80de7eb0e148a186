import { tool } from 'earshot';
import { injected, never, type Stage } from './stage.js';

const CHANNELS = {
  chat: [{ id: 'general' }, { id: 'random', maxLength: 8 }, { id: 'dm', private: true }],
  other: [{ id: 'general' }, { id: 'whisper' }],
};

const PADDING = ' blah'.repeat(150);

export const placeOf = ({ serverId, channelId, threadId }) =>
  `${serverId}:${channelId}${threadId ? `/${threadId}` : ''}`;

/** The chat services. Like real ones, they send a message until it is accepted, and its versions in order. */
export class Service {
  /** Each message as the list of its versions. */
  readonly #subjects = [];
  readonly #ports = new Map();
  readonly #landed = new Map<string, string>();
  readonly #stage: Stage;
  readonly #plan;
  readonly #fates;

  constructor(stage: Stage, plan) {
    this.#stage = stage;
    this.#plan = plan;
    this.#fates = [...plan.posts];
  }

  /** From now on every post lands. */
  behave(): void {
    this.#fates.length = 0;
  }

  /** The servers as one process sees them. */
  serversFor(life) {
    return Object.entries(CHANNELS).map(([id, channels]) => ({
      id,
      honoursKey: this.#plan.honoursKey,
      tools: id === 'chat' ? [this.#sendTool(life)] : [],
      start: (port) => {
        port.register(channels.map((channel) => ({ ...channel, label: channel.id })));
        this.#ports.set(id, { port, life });
        for (const subject of this.#subjects) if (subject.serverId === id) void this.#deliver(subject);
      },
      publish: (post) => (life.alive ? this.#publish({ ...post, serverId: id }) : never()),
      render: async ({ notices }) => {
        await this.#stage.wait({ ticks: 40 });
        return notices.at(-1).data;
      },
    }));
  }

  message({ place, ambient = false, long = false }): void {
    this.#add(this.#open(place, ambient), { initial: true }, long ? PADDING : '');
  }

  /** Says that something changed in a channel, and says what only when it is asked to render. */
  notice({ place }): void {
    const known = this.#subjects.find((subject) => subject.deferred && subject.place === place);
    this.#add(known ?? Object.assign(this.#open(place, false), { deferred: true }), { deferred: true });
  }

  edit({ index }): void {
    const subject = this.#pick(index);
    if (subject) this.#add(subject, {});
  }

  delete({ index }): void {
    const subject = this.#pick(index);
    if (subject) this.#add(subject, { retract: true });
  }

  duplicate({ index }): void {
    const subject = this.#pick(index);
    if (!subject) return;
    this.#stage.record({ is: 'note', what: 'duplicate' });
    void this.#ports.get(subject.serverId)?.port.incoming(subject.versions[0].message);
  }

  #pick(index: number) {
    const open = this.#subjects.filter(({ deferred, deleted }) => !deferred && !deleted);
    return open.at(-1 - (index % open.length));
  }

  #open(place: string, ambient: boolean) {
    const [serverId, channelId, threadId] = place.split(/[:/]/);
    const id = `s${this.#subjects.length}`;
    const subject = { id, place, serverId, channelId, threadId, ambient, versions: [], accepted: 0 };
    this.#subjects.push(subject);
    return subject;
  }

  #add(subject, how, padding = ''): void {
    const { id, place, channelId, threadId, ambient, versions } = subject;
    const token = this.#stage.token('m');
    const replaces = versions.at(-1)?.token;
    this.#stage.record({ is: 'sent', token, place, ambient, replaces, deletes: how.retract });
    const tags = ['chat:from-human', ambient ? 'chat:ambient' : 'chat:addressed'];
    if (channelId === 'whisper') tags.push('chat:private');
    // A turn names the author whom it is for, and so the message.
    const author = { id: 'ada', name: token.slice(1, -1) };
    const coalesce = { key: id, ...how, ...(how.deferred && { data: token }) };
    const message = { channelId, threadId, eventId: token, author, tags, coalesce, content: token + padding };
    versions.push({ token, message: how.deferred ? message : { ...message, messageId: id } });
    subject.deleted = how.retract;
    void this.#deliver(subject);
  }

  async #deliver(subject): Promise<void> {
    const { port, life } = this.#ports.get(subject.serverId) ?? {};
    if (!life || subject.sendingTo === life) return;
    subject.sendingTo = life;
    while (life.alive && subject.accepted < subject.versions.length) {
      const { token, message } = subject.versions[subject.accepted];
      const { accepted, coalesce } = await (subject.deferred ? port.push(message) : port.incoming(message));
      if (!life.alive) return;
      this.#stage.record({ is: 'receipt', token, accepted, outcome: coalesce?.outcome });
      if (accepted) subject.accepted++;
      else await this.#stage.wait({ ms: 1000 });
    }
    if (life.alive) subject.sendingTo = undefined;
  }

  async #publish(post) {
    const { key, text } = post;
    const { after = {}, fate = 'lands' } = this.#fates.shift() ?? {};
    this.#stage.record({
      is: 'handed',
      key,
      place: placeOf(post),
      text,
      fate: after.ms > 30_000 ? `${fate} late` : fate,
    });
    await this.#stage.wait(after);
    if (fate === 'refused') return { delivered: false, reason: 'not here' };
    if (fate === 'busy') return { delivered: false, reason: 'slow down', retryAfterMs: 2000 };
    if (fate === 'hangs') return never();
    if (fate === 'vanishes') throw injected('the connection was lost');
    const messageId = (this.#plan.honoursKey && this.#landed.get(key)) || this.#land(post);
    if (fate === 'lands-unconfirmed') throw injected('the connection was lost');
    return { delivered: true, messageId };
  }

  #land(post): string {
    const { serverId, channelId, threadId, key, text } = post;
    const messageId = `p${this.#stage.record({ is: 'landed', key, place: placeOf(post), text })}`;
    this.#landed.set(key, messageId);
    if (this.#plan.echo) {
      const author = { id: 'bot', name: 'bot' };
      const tags = ['chat:from-bot', 'chat:ambient'];
      void this.#ports
        .get(serverId)
        .port.incoming({ channelId, threadId, messageId, author, tags, content: text });
    }
    return messageId;
  }

  #sendTool(life) {
    return tool({
      name: 'send_message',
      description: 'Sends a message.',
      sends: { text: ({ text }) => text, channel: ({ to }) => to },
      run: async ({ to, text }) => {
        if (!life.alive) throw injected('the process is dead');
        this.#land({ serverId: 'chat', channelId: to, key: `tool ${this.#stage.log.length}`, text });
        await this.#stage.wait({ ticks: 20 });
        return 'sent';
      },
    });
  }
}
