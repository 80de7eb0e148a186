import type { APIMessage } from 'discord.js';
import { type ContentBlock, textBlock } from '../../core/blocks.js';
import type { Author, ChannelPort, Receipt } from '../../core/server.js';
import { AMBIENT } from '../../core/tags.js';
import { timestamp } from '../../core/text.js';
import { noteOn, readAttachments } from './attachments.js';
import type { Directory, Place } from './directory.js';
import { authorOf, isSpoken, REPLY, type Self, tagsOf, textIn } from './message.js';
import type { Settings } from './options.js';
import { timeOf } from './snowflakes.js';

/** A deletion carries only an id, so this much is remembered of the newest messages. */
interface Relayed {
  author: Author;
  tags: string[];
  editedAt: number;
}

const REMEMBERED = 10_000;

const editedAt = ({ edited_timestamp: at }: APIMessage) => (at ? Date.parse(at) : 0);

/** Turns messages, edits and deletions into writes. Each method throws unless its write was acknowledged. */
export class Relay {
  self: Self = { userId: '', roleIds: new Set() };
  readonly #settings: Settings;
  readonly #port: ChannelPort;
  readonly #directory: Directory;
  readonly #stopped: AbortSignal;
  readonly #relayed = new Map<string, Relayed>();

  constructor(settings: Settings, port: ChannelPort, directory: Directory, stopped: AbortSignal) {
    this.#settings = settings;
    this.#port = port;
    this.#directory = directory;
    this.#stopped = stopped;
  }

  async created(place: Place, message: APIMessage): Promise<void> {
    if (isSpoken(message) && !this.#relayed.has(message.id)) await this.#write(place, message, 'created');
  }

  /** A link's preview or a pin is an update too, but leaves the time of the last edit as it was. */
  async updated(place: Place, message: APIMessage, firstStart: number): Promise<void> {
    const known = this.#relayed.get(message.id)?.editedAt ?? 0;
    const edited = editedAt(message);
    if (isSpoken(message) && edited > known && edited >= firstStart)
      await this.#write(place, message, 'edited');
  }

  async deleted(place: Place, id: string): Promise<void> {
    const known = this.#relayed.get(id);
    const receipt = await this.#port.push({
      ...place,
      eventId: `deleted:${id}`,
      author: known?.author,
      tags: known?.tags ?? [AMBIENT],
      content: `[the message of ${timestamp(timeOf(id))} was deleted]`,
      coalesce: { key: `message:${id}`, retract: true },
    });
    check(receipt);
  }

  /** Tells the agent that catching up left out messages older than `before`. */
  async skipped(place: Place, before: string): Promise<void> {
    const content = `[some messages from before ${timestamp(timeOf(before))} came while you were away, and are not shown]`;
    check(await this.#port.push({ ...place, eventId: `skipped:${before}`, tags: [AMBIENT], content }));
  }

  async #write(place: Place, message: APIMessage, event: 'created' | 'edited'): Promise<void> {
    const { id, attachments } = message;
    const initial = event === 'created';
    const author = authorOf(message);
    const tags = tagsOf(message, this.self, {
      direct: this.#directory.isDm(place),
      // An update need not say whom its message replied to.
      wasReply: this.#relayed.get(id)?.tags.includes(REPLY) ?? false,
    });
    const text =
      (initial ? '' : `[edited the message of ${timestamp(timeOf(id))}]\n`) + textIn(message, this.self);
    const send = (media: ContentBlock[]) =>
      this.#port.incoming({
        ...place,
        messageId: id,
        eventId: initial ? `created:${id}` : `edited:${id}:${editedAt(message)}`,
        author,
        tags,
        content:
          text || media.length === 0 ? [textBlock(text || '[nothing that can be shown]'), ...media] : media,
        context: { discord: { ...place, messageId: id } },
        coalesce: { key: `message:${id}`, initial },
      });

    const media = await readAttachments(attachments, this.#settings, this.#port.clock, this.#stopped);
    this.#stopped.throwIfAborted();
    let receipt = await send(media);
    // The runtime's limit on media may be lower than ours, and must not cost the words.
    if (!receipt.accepted && media.some(({ type }) => type === 'image'))
      receipt = await send(attachments.map((each) => noteOn(each, 'the host did not take it')));
    check(receipt);

    this.#relayed.set(id, { author, tags, editedAt: editedAt(message) });
    const [oldest] = this.#relayed.keys();
    if (oldest && this.#relayed.size > REMEMBERED) this.#relayed.delete(oldest);
  }
}

function check({ accepted, reason }: Receipt): void {
  if (!accepted) throw new Error(reason);
}
