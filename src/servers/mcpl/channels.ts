import { z } from 'zod';
import { nextTick } from '../../core/clock.js';
import type { ChannelPort } from '../../core/server.js';
import { plural, quoted } from '../../core/text.js';
import { RpcError } from '../mcp/rpc.js';
import { descriptor } from './descriptor.js';
import { type Directory, MOST_CHANNELS } from './directory.js';
import type { Session } from './session.js';
import { hint, hints, id, read } from './wire.js';

const list = z.array(z.unknown()).max(MOST_CHANNELS);
const listing = z.object({ channels: list });
const changes = z.object({
  added: list.default([]),
  updated: list.default([]),
  removed: z.array(id).max(MOST_CHANNELS).default([]),
});
const named = hints({ id: hint(id) });

const LIFECYCLE_MS = 10_000;
const MOST_DESCRIPTOR_CHARS = 16_384;

type Verdict = { id: string | undefined } & ({ accepted: true } | { accepted: false; reason: string });

/** Registers, opens and closes the channels of one connection. */
export class Channels {
  readonly #session: Session;
  readonly #port: ChannelPort;
  readonly #directory: Directory;
  /** What this connection's server was last asked to make of each channel. */
  readonly #told = new Map<string, boolean>();
  readonly #unaligned = new Set<string>();

  constructor(session: Session, port: ChannelPort, directory: Directory) {
    this.#session = session;
    this.#port = port;
    this.#directory = directory;
    const on = (method: string, handler: (params: unknown) => object) =>
      session.on(method, (params) => {
        session.grant.require('channels.register');
        return handler(params);
      });
    on('channels/list', () => ({ channels: directory.registeredOn(session) }));
    on('channels/register', (params) => ({ results: this.#register(read(listing, params).channels) }));
    on('channels/changed', (params) => {
      const { added, updated, removed } = read(changes, params);
      for (const channelId of removed) {
        directory.remove(channelId);
        this.#told.delete(channelId);
      }
      return { results: this.#register([...added, ...updated]) };
    });
  }

  /** Asks for the server's channels, since one that outlived the last connection may not announce them again. */
  async discover(): Promise<void> {
    const session = this.#session;
    if (!session.grant.has('channels.register')) return;
    try {
      const answer = await session.rpc.request('channels/list', {}, { timeoutMs: 5000 });
      // What the server has announced meanwhile is newer than the list.
      const fresh = read(listing, answer).channels.filter((each) => {
        const channelId = named.parse(each)?.id ?? '';
        return !this.#directory.registered(session, channelId) && !this.#directory.wasRemoved(channelId);
      });
      this.#register(fresh);
    } catch (cause) {
      if (!(cause instanceof RpcError && cause.code === RpcError.METHOD_NOT_FOUND))
        session.warn('it did not list its channels', cause);
    }
  }

  /** Where the server cannot be told, only what the agents hear changes. */
  async setOpen(channelId: string, open: boolean): Promise<void> {
    const { rpc, grant } = this.#session;
    const channel = this.#directory.registered(this.#session, channelId);
    if (!channel || !grant.has('channels.lifecycle', channelId)) return;
    const { type, address } = channel.descriptor;
    const options = { timeoutMs: LIFECYCLE_MS };
    if (open) await rpc.request('channels/open', { channelId, type, address }, options);
    else await rpc.request('channels/close', { channelId }, options);
    this.#told.set(channelId, open);
  }

  #register(descriptors: unknown[]): Verdict[] {
    const verdicts = descriptors.map((each) => this.#admit(each));
    const refused = verdicts.filter((verdict) => !verdict.accepted);
    const [first] = refused;
    if (first) {
      const example = `${quoted(first.id ?? '')} (${first.reason})`;
      this.#session.warn(`${plural(refused.length, 'channel')} could not be registered, such as ${example}`);
    }
    return verdicts;
  }

  #admit(raw: unknown): Verdict {
    const { data } = descriptor.safeParse(raw);
    const refuse = (reason: string): Verdict => ({ id: named.parse(raw)?.id, accepted: false, reason });
    if (!data || JSON.stringify(data).length > MOST_DESCRIPTOR_CHARS) return refuse('invalid_descriptor');
    if (!this.#session.grant.has('channels.register', data.id)) return refuse('capability_denied');
    if (!this.#directory.add(this.#session, data)) return refuse('too_many_channels');
    const idle = this.#unaligned.size === 0;
    this.#unaligned.add(data.id);
    if (idle) void this.#align();
    return { id: data.id, accepted: true };
  }

  /** Opens, one at a time, the channels that an agent hears, and closes those that none does. */
  async #align(): Promise<void> {
    // The server must first have the answer to its registration.
    await nextTick();
    for (const channelId of this.#unaligned) {
      const told = this.#told.get(channelId);
      const open = this.#port.isOpen(channelId);
      const mayBeOpen = told ?? this.#directory.known(channelId)?.descriptor.initiallyOpen;
      if (open ? !told : mayBeOpen) {
        await this.setOpen(channelId, open).catch((cause) =>
          this.#session.warn(`it did not ${open ? 'open' : 'close'} ${quoted(channelId)}`, cause),
        );
      }
      this.#unaligned.delete(channelId);
    }
  }
}
