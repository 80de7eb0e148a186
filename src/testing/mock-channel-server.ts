import { randomUUID } from 'node:crypto';
import type {
  Author,
  ChannelInfo,
  ChannelPort,
  ChannelServer,
  Inbound,
  IncomingMessage,
  OutgoingPost,
  PublishResult,
  PushEvent,
  Receipt,
} from '../core/server.js';
import type { Tool } from '../core/tool.js';
import { Latch } from './latch.js';
import { realImmediate } from './settle.js';

export interface MockChannelServerOptions {
  /** A name is both id and label. By default there is one, `general`. */
  channels?: readonly (string | ChannelInfo)[];
  /** Sends each post that lands back as a message, before or after `publish` resolves. `true` is `after`. */
  echo?: boolean | 'before' | 'after';
  /** Lands a post once per key. */
  honoursKey?: boolean;
  /** Among several processes, only one at a time starts it. */
  exclusive?: boolean;
  tools?: readonly Tool[];
}

export interface SayOptions extends Partial<Omit<IncomingMessage, 'channelId' | 'content' | 'author'>> {
  /** A name is both id and name. By default `ada`. */
  author?: string | Author;
  /** Puts `chat:ambient` in place of `chat:addressed` in the default tags. */
  ambient?: boolean;
}

export interface MishapOptions {
  /** How many posts it happens to. By default one. */
  times?: number;
  /** Keeps the post in flight until the latch is released. */
  hold?: Latch;
}

export interface Post extends OutgoingPost {
  messageId: string;
}

type Indicator = Parameters<NonNullable<ChannelServer['typing']>>[0];

interface Mishap extends MishapOptions {
  outcome(post: OutgoingPost): PublishResult | Promise<PublishResult>;
}

/** A chat service in memory. It keeps its channels and posts when another framework starts it. */
export class MockChannelServer implements ChannelServer {
  readonly id: string;
  readonly honoursKey: boolean;
  readonly exclusive: boolean;
  readonly tools: readonly Tool[];
  /** What landed in a channel, whether or not the runtime was told so. */
  readonly posts: Post[] = [];
  /** Every call of `publish`. */
  readonly attempts: OutgoingPost[] = [];
  /** Every call of `typing`. */
  readonly indicators: Indicator[] = [];
  readonly #channels = new Map<string, ChannelInfo>();
  readonly #mishaps: (Mishap & { times: number })[] = [];
  readonly #echo: MockChannelServerOptions['echo'];
  /** Kept after `stop`, so that a test can see what a stopped framework answers. */
  #port: ChannelPort | undefined;
  #running = false;

  constructor(id = 'chat', options: MockChannelServerOptions = {}) {
    this.id = id;
    this.honoursKey = options.honoursKey ?? false;
    this.exclusive = options.exclusive ?? false;
    this.tools = options.tools ?? [];
    this.#echo = options.echo;
    this.register(options.channels ?? ['general']);
  }

  get running(): boolean {
    return this.#running;
  }

  start(port: ChannelPort): void {
    this.#port = port;
    this.#running = true;
    port.register([...this.#channels.values()]);
  }

  stop(): void {
    this.#running = false;
  }

  /** Adds channels, or updates those with the same id. */
  register(channels: readonly (string | ChannelInfo)[]): void {
    const infos = channels.map((channel) =>
      typeof channel === 'string' ? { id: channel, label: channel } : channel,
    );
    if (this.#running) this.#port?.register(infos);
    for (const info of infos) this.#channels.set(info.id, info);
  }

  /** Someone writes in a channel. Resolves once the runtime has the message, not once it is answered. */
  async say(channelId: string, content: Inbound['content'], options: SayOptions = {}): Promise<Receipt> {
    const {
      author = 'ada',
      ambient = false,
      messageId = randomUUID(),
      tags = [ambient ? 'chat:ambient' : 'chat:addressed', 'chat:from-human'],
      ...rest
    } = options;
    const from = typeof author === 'string' ? { id: author, name: author } : author;
    return this.#connected().incoming({ ...rest, channelId, content, messageId, tags, author: from });
  }

  /** An event that nobody typed. */
  async push(
    content: Inbound['content'],
    options: Partial<Omit<PushEvent, 'content'>> = {},
  ): Promise<Receipt> {
    return this.#connected().push({ ...options, content, eventId: options.eventId ?? randomUUID() });
  }

  /** The text of each post, in one channel or in all. */
  texts(channelId?: string): string[] {
    return this.posts
      .filter((post) => channelId === undefined || post.channelId === channelId)
      .map(({ text }) => text);
  }

  /** Keeps the next post in flight until the returned latch is released. Then it lands. */
  delayNext({ times, hold = new Latch() }: MishapOptions = {}): Latch {
    this.#plan({ times, hold, outcome: (post) => this.#land(post) });
    return hold;
  }

  refuseNext(options: MishapOptions & Pick<PublishResult, 'reason' | 'retryAfterMs'> = {}): void {
    const { times, hold, ...refusal } = options;
    this.#plan({
      times,
      hold,
      outcome: () => ({ delivered: false, reason: 'refused by the test', ...refusal }),
    });
  }

  /** Leaves the next post's outcome unknown: `publish` throws, or with `hang` never answers. */
  loseNext({ landed, hang, ...options }: MishapOptions & { landed?: boolean; hang?: boolean } = {}): void {
    const outcome = async (post: OutgoingPost) => {
      if (landed) await this.#land(post);
      if (hang) await new Latch().wait();
      throw new Error('the connection was lost');
    };
    this.#plan({ ...options, outcome });
  }

  async publish(post: OutgoingPost): Promise<PublishResult> {
    this.attempts.push({ ...post });
    const mishap = this.#mishaps[0];
    if (!mishap) return this.#land(post);
    if (--mishap.times <= 0) this.#mishaps.shift();
    await mishap.hold?.wait();
    return mishap.outcome(post);
  }

  typing(indicator: Indicator): void {
    this.indicators.push({ ...indicator });
  }

  #plan({ times = 1, ...mishap }: Mishap): void {
    if (times > 0) this.#mishaps.push({ ...mishap, times });
  }

  async #land(outgoing: OutgoingPost): Promise<PublishResult> {
    const earlier = this.honoursKey && this.posts.find(({ key }) => key === outgoing.key);
    if (earlier) return { delivered: true, messageId: earlier.messageId };

    const channel = this.#channels.get(outgoing.channelId);
    if (!channel) return { delivered: false, reason: `there is no channel "${outgoing.channelId}"` };
    if (outgoing.text.length > (channel.maxLength ?? Infinity)) {
      return { delivered: false, reason: `the text is over the channel's maxLength of ${channel.maxLength}` };
    }

    const post = { ...outgoing, messageId: randomUUID() };
    this.posts.push(post);
    if (this.#echo === 'before') {
      this.#sendBack(post);
      // Like a real service, it gives the echo a head start but does not wait for its receipt.
      await new Promise((resolve) => realImmediate(resolve));
    } else if (this.#echo) {
      realImmediate(() => this.#sendBack(post));
    }
    return { delivered: true, messageId: post.messageId };
  }

  #sendBack({ channelId, text, key: _, ...ids }: Post): void {
    if (this.#running) void this.say(channelId, text, { ...ids, author: 'bot', tags: ['chat:from-bot'] });
  }

  #connected(): ChannelPort {
    if (this.#port) return this.#port;
    throw new Error(
      `Nothing was sent: server "${this.id}" was never started. Put it in \`servers\` and await framework.start().`,
    );
  }
}
