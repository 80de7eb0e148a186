import type { Agent } from '../agent/agent.js';
import { channelKey } from '../agent/attention.js';
import type { Conversation } from '../agent/conversation.js';
import { conversationOf, MAIN_CONVERSATION } from '../agent/names.js';
import {
  channelOf,
  type Destination,
  destination,
  destinationKey,
  type Locus,
  sameChannel,
} from '../core/destination.js';
import { OPEN_LANE } from '../core/records.js';
import { quoted } from '../core/text.js';
import type { ChannelRegistry } from './registry.js';

export type Resolved = { to: Destination } | { to?: undefined; problem: string };

export const NO_CHANNEL = 'this turn has no channel of its own, so give a channelId';

/** Which conversation each channel belongs to, and which channels each conversation may see and post to. */
export class Rooms {
  readonly registry: ChannelRegistry;

  constructor(registry: ChannelRegistry) {
    this.registry = registry;
  }

  /** The agent's own opening or closing of a channel comes first, then the host's list, and last the server's default. */
  hears(agent: Agent, from: Destination, evenIfClosed = false): boolean {
    const choices = agent.shared.all('open', agent.name);
    const chosen = choices.size > 0 ? choices.get(channelKey(from)) : undefined;
    if (chosen !== undefined) return chosen;
    const covers = (to: Destination) =>
      sameChannel(to, from) && (to.threadId === undefined || to.threadId === from.threadId);
    return (
      agent.config.channels?.some((name) => this.registry.match(name).some(covers)) ??
      (evenIfClosed || this.registry.get(from)?.open !== false)
    );
  }

  conversationFor(agent: Agent, from: Destination): string {
    const { scope = 'rooms' } = agent.config;
    if (scope === 'channel') return conversationOf(from);
    const own = scope === 'rooms' && this.registry.isPrivate(from);
    return own ? conversationOf(destination(from.serverId, from.channelId)) : MAIN_CONVERSATION;
  }

  /** A private message is read only in a turn that speaks to its sender. */
  laneFor(from: Destination): string {
    return this.registry.isPrivate(from) ? destinationKey(from) : OPEN_LANE;
  }

  /** Where a conversation speaks when nothing says otherwise. Only the main one has the agent's `home`. */
  homeOf(agent: Agent, key: string, channel: Destination | undefined): Locus | undefined {
    const { home } = agent.config;
    if (channel) return { kind: 'channel', to: channel };
    if (home === undefined || key !== MAIN_CONVERSATION) return undefined;
    const [to, other] = typeof home === 'string' ? this.registry.match(home) : [home];
    return to && !other ? { kind: 'channel', to } : undefined;
  }

  /** A host's conversation is private, and so is a private channel's. */
  isPrivate({ key, channel }: Conversation): boolean {
    return key !== MAIN_CONVERSATION && (!channel || this.registry.isPrivate(channel));
  }

  /** Whether a conversation is kept to its own channel, if it has one. */
  isConfined(conversation: Conversation): boolean {
    return conversation.agent.config.reach !== 'all' && this.isPrivate(conversation);
  }

  /** The whole channel that `name` or else the locus is in, for changing how it is heard. It must be a listed one. */
  resolveChannel(conversation: Conversation, name: string | undefined, locus: Locus): Resolved {
    const resolved = name ? this.resolve(conversation, name) : { to: channelOf(locus), problem: NO_CHANNEL };
    if (!resolved.to) return { problem: resolved.problem };
    if (!this.mayList(conversation, resolved.to))
      return { problem: 'channel_list does not show that channel' };
    return { to: destination(resolved.to.serverId, resolved.to.channelId) };
  }

  mayPost(conversation: Conversation, to: Destination): boolean {
    const { channel } = conversation;
    return !this.isConfined(conversation) || (channel !== undefined && sameChannel(channel, to));
  }

  mayList(conversation: Conversation, to: Destination): boolean {
    if (this.isConfined(conversation)) return this.mayPost(conversation, to);
    const { reach, scope } = conversation.agent.config;
    return reach === 'all' || scope === 'shared' || !this.registry.isPrivate(to);
  }

  /** The one destination that the model meant by `name`. The problem never names a channel that it may not list. */
  resolve(conversation: Conversation, name: string): Resolved {
    const reachable = this.registry.match(name).filter((to) => this.mayPost(conversation, to));
    const listed = reachable.filter((to) => this.mayList(conversation, to));
    // A hidden channel, whose label a stranger may have chosen, cannot make a listed one ambiguous.
    const [to, other] = listed.length > 0 ? listed : reachable;
    if (to && !other) return { to };
    if (listed.length > 1) {
      const names = listed.slice(0, 10).map((each) => this.registry.nameOf(each));
      return { problem: `${quoted(name)} is ambiguous: it could be ${names.join(' or ')}` };
    }
    const hint = this.isConfined(conversation)
      ? 'this conversation is private and can post only to its own channel'
      : 'channel_list shows the names';
    return { problem: `${quoted(name)} is no channel that you can post to (${hint})` };
  }
}
