import type { Agents } from '../agent/agents.js';
import { destination } from '../core/destination.js';
import type { Echoes } from './echoes.js';
import { Ledger } from './ledger.js';
import type { Rooms } from './rooms.js';
import type { OnSent } from './stand-in-tools.js';

/** Has this process know the echo of what a send tool has sent here for another, before that one has stored it. */
export function expectToolEchoes(agents: Agents, rooms: Rooms, echoes: Echoes): OnSent {
  const ledger = new Ledger(rooms, echoes);
  return (serverId, { agent: name, conversation: key }, text, sentTo) => {
    const agent = agents.find(name);
    const expect = (sent: Awaited<typeof sentTo>) => {
      if (!agent || typeof sent !== 'object' || typeof sent?.messageId !== 'string') return;
      const to = destination(serverId, sent.channelId, sent.threadId);
      echoes.expectForOther(
        ledger.posterOf({ agent, key }, to, text),
        to,
        text,
        Promise.resolve(sent.messageId),
      );
    };
    sentTo.then(expect).catch(() => {});
  };
}
