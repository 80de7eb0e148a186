import type { Agent } from '../agent/agent.js';
import type { Conversation } from '../agent/conversation.js';
import { conversationOf, MAIN_CONVERSATION } from '../agent/names.js';
import {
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

/** Which conversation each channel belongs to, and which channels each conversation may see and post to. */
export class Rooms {
  readonly registry: ChannelRegistry;

  constructor(registry: ChannelRegistry) {
    this.registry = registry;
  }

  hears(agent: Agent, from: Destination): boolean {
    const covers = (to: Destination) =>
      sameChannel(to, from) && (to.threadId === undefined || to.threadId === from.threadId);
    return agent.config.channels?.some((name) => this.registry.match(name).some(covers)) ?? true;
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

  /** Whether a conversation is kept to its own channel. A host's conversation has none. */
  isConfined({ agent, key, channel }: Conversation): boolean {
    if (agent.config.reach === 'all' || key === MAIN_CONVERSATION) return false;
    return !channel || this.registry.isPrivate(channel);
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
