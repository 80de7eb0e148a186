import { once } from 'node:events';
import { createServer } from 'node:http';
import { MockGateway } from './mock-gateway.js';
import { answer } from './mock-rest.js';

export const TOKEN = 'MTIz.mock.s3cret-token';
export const VIEW = String(1 << 10);
export const TYPE = { text: 0, dm: 1, category: 4, publicThread: 11, privateThread: 12, forum: 15 };

const user = (id, username, more = {}) => ({ id, username, discriminator: '0', global_name: null, ...more });
export const BOT = user('900', 'earshot', { bot: true });
export const ada = user('901', 'ada');
export const bob = user('902', 'bob');
export const ci = user('903', 'ci', { bot: true });

/** Discord on loopback, after its documentation: the guilds and messages, and what people do there. */
export class MockDiscord {
  token = TOKEN;
  users = [BOT, ada, bob, ci];
  guilds = [];
  channels = new Map();
  messages = [];
  /** Every HTTP request, as `METHOD path`. */
  requests = [];
  /** Each takes over one request that matches `on`. See `answer`. */
  mishaps = [];
  /** What the attachment host serves: a handler for each path. */
  files = new Map();
  /** While set, the API answers 503. */
  down = false;
  #count = 0n;

  /** `changed` is called after anything has happened. */
  constructor(clock, changed) {
    this.clock = clock;
    this.changed = changed;
    this.http = createServer((request, response) => void answer(this, request, response).finally(changed));
    this.gateway = new MockGateway(this);
  }

  async listen() {
    await once(this.http.listen(0, '127.0.0.1'), 'listening');
    this.origin = `http://127.0.0.1:${this.http.address().port}`;
  }

  close() {
    this.gateway.drop();
    this.http.close();
    this.http.closeAllConnections();
  }

  newId() {
    return String((BigInt(this.clock.now() - 1_420_070_400_000) << 22n) + ++this.#count);
  }

  /** What the bot has posted. */
  get posts() {
    return this.messages.filter(({ author }) => author === BOT);
  }

  guild(name) {
    const id = this.newId();
    const role = (id, name, more) => ({ id, name, permissions: VIEW, position: 0, flags: 0, ...more });
    const roles = [role(id, '@everyone'), role(this.newId(), 'earshot', { tags: { bot_id: BOT.id } })];
    const guild = { id, name, roles, owner_id: ada.id };
    this.guilds.push(guild);
    this.gateway.dispatch('GUILD_CREATE', this.describe(guild));
    return guild;
  }

  describe(guild) {
    const all = [...this.channels.values()].filter(({ guild_id }) => guild_id === guild.id);
    return {
      ...guild,
      unavailable: false,
      members: [{ user: BOT, roles: [guild.roles[1].id] }],
      channels: all.filter((channel) => !channel.thread_metadata),
      threads: all.filter((channel) => channel.thread_metadata?.archived === false),
    };
  }

  /** Overwrites that hide a channel from `@everyone`, and from the bot too unless `bot`. */
  hidden(guild, { bot = true } = {}) {
    const own = bot ? [{ id: BOT.id, type: 1, allow: VIEW, deny: '0' }] : [];
    return { permission_overwrites: [{ id: guild.id, type: 0, allow: '0', deny: VIEW }, ...own] };
  }

  channel(guild, name, more = {}) {
    return this.#add('CHANNEL_CREATE', {
      guild_id: guild.id,
      name,
      type: TYPE.text,
      permission_overwrites: [],
      ...more,
    });
  }

  thread(parent, name, type = TYPE.publicThread, archived = false) {
    const thread_metadata = { archived, locked: false, archive_timestamp: this.#now() };
    return this.#add('THREAD_CREATE', {
      guild_id: parent.guild_id,
      parent_id: parent.id,
      name,
      type,
      thread_metadata,
    });
  }

  /** No event announces a direct message channel. */
  dm(recipient) {
    const known = [...this.channels.values()].find(({ recipients }) => recipients?.[0] === recipient);
    return known ?? this.#add(undefined, { type: TYPE.dm, recipients: [recipient] });
  }

  update(channel, change) {
    this.gateway.dispatch(
      channel.thread_metadata ? 'THREAD_UPDATE' : 'CHANNEL_UPDATE',
      Object.assign(channel, change),
    );
  }

  remove(channel) {
    this.channels.delete(channel.id);
    this.gateway.dispatch(channel.thread_metadata ? 'THREAD_DELETE' : 'CHANNEL_DELETE', channel);
  }

  say(channel, author, content, { replyTo, ...more } = {}) {
    const message = {
      id: this.newId(),
      channel_id: channel.id,
      type: replyTo ? 19 : 0,
      author,
      ...this.#words(content),
      timestamp: this.#now(),
      edited_timestamp: null,
      attachments: [],
      embeds: [],
      ...(replyTo && {
        message_reference: { channel_id: channel.id, message_id: replyTo.id },
        referenced_message: replyTo,
      }),
      ...more,
    };
    this.messages.push(message);
    channel.last_message_id = message.id;
    this.#announce('MESSAGE_CREATE', message);
    return message;
  }

  edit(message, content) {
    const edited_timestamp = new Date(this.clock.now() + Number(++this.#count)).toISOString();
    this.touch(message, { ...this.#words(content), edited_timestamp });
  }

  /** An update that nobody typed, such as a link's preview. */
  touch(message, change) {
    const { referenced_message: _, ...unresolved } = Object.assign(message, change);
    this.#announce('MESSAGE_UPDATE', unresolved);
  }

  delete(...messages) {
    const [{ id, channel_id }] = messages;
    this.messages = this.messages.filter((message) => !messages.includes(message));
    if (messages.length === 1) this.#announce('MESSAGE_DELETE', { id, channel_id });
    else this.#announce('MESSAGE_DELETE_BULK', { ids: messages.map(({ id }) => id), channel_id });
  }

  /** `serve` is the bytes, or a handler of the response. */
  attachment(filename, serve, more = {}) {
    const path = `/cdn/attachments/${this.newId()}/${filename}`;
    const whole = (response) => response.writeHead(200, { 'content-type': 'image/png' }).end(serve);
    this.files.set(path, typeof serve === 'function' ? serve : whole);
    const url = this.origin + path;
    return {
      id: this.newId(),
      filename,
      url,
      size: 3,
      content_type: 'image/png',
      width: 1,
      height: 1,
      ...more,
    };
  }

  #words(content) {
    return {
      content,
      mentions: this.users.filter(({ id }) => content.includes(`<@${id}>`)),
      mention_roles: [...content.matchAll(/<@&(\d+)>/g)].map(([, id]) => id),
    };
  }

  #announce(event, data) {
    this.gateway.dispatch(event, { ...data, guild_id: this.channels.get(data.channel_id).guild_id });
  }

  #add(event, fields) {
    const channel = { id: this.newId(), last_message_id: null, ...fields };
    this.channels.set(channel.id, channel);
    if (event) this.gateway.dispatch(event, channel);
    return channel;
  }

  #now() {
    return new Date(this.clock.now()).toISOString();
  }
}
