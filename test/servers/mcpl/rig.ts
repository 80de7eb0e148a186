import { mcplServer } from 'earshot/mcpl';
import { onTestFinished } from 'vitest';
import { world } from '../../harness.js';
import { Peer } from './peer.js';

export const TRANSPORTS = ['websocket', 'stdio'];
export const GRANTS = ['tools', 'pushEvents', 'channels.*'];
export const OPENING = ['channel_open', 'channel_close'];
export const MENTION = ['chat:mention', 'chat:from-human'];
export const AMBIENT = ['chat:ambient', 'chat:from-human'];

let count = 0;

export const text = (words) => [{ type: 'text', text: words }];

/** A channel whose id is `hub:<raw>`. */
export const channel = (raw, more = {}) => ({
  id: `hub:${raw}`,
  type: 'hub',
  label: `#room-${raw}`,
  direction: 'bidirectional',
  address: { channelId: raw },
  ...more,
});

export const message = (words, more = {}) => ({
  channelId: 'hub:1',
  messageId: `m${++count}`,
  author: { id: 'u1', name: 'ada' },
  timestamp: '2027-01-04T09:00:00Z',
  content: text(words),
  tags: MENTION,
  ...more,
});

export const event = (words, more = {}) => ({
  featureSet: 'chat',
  eventId: `e${++count}`,
  timestamp: '2027-01-04T09:00:00Z',
  payload: { content: text(words) },
  ...more,
});

export async function startPeer({ transport, ...script } = {}) {
  const peer = await new Peer({ channels: [channel('1'), channel('2')], ...script }).listen(transport);
  onTestFinished(() => peer.close());
  return peer;
}

export const serverFor = (peer, options = {}) =>
  mcplServer({ id: 'hub', ...peer.endpoint, grants: GRANTS, pingMs: Infinity, ...options });

/**
 * A world whose agent is connected to a peer with the channels `hub:1` and `hub:2`.
 * `peer` scripts the peer, `options` are for `mcplServer`, `others` are more servers, and the rest is for `world`.
 */
export async function rig(script = [], { peer: given, options, others = [], ...rest } = {}) {
  const peer = given instanceof Peer ? given : await startPeer(given);
  const server = serverFor(peer, options);
  const w = await world(script, { servers: [server, ...others], ...rest });
  const errors = () => w.events('error').map(({ error }) => error.message);
  /** Waits, a round trip of the event loop at a time, for something that the host does on its own. */
  const until = async (done) => {
    while (!done()) await new Promise(setImmediate);
  };
  const ready = async (connections) => {
    await peer.until('channels/list', connections);
    await new Promise(setImmediate);
    await peer.sync();
    await w.settle();
  };
  const outage = async () => {
    const downs = () => errors().filter((each) => each.includes('is down')).length;
    const before = downs();
    peer.drop();
    await until(() => downs() > before);
  };
  return {
    w,
    peer,
    server,
    errors,
    until,
    outage,
    push: (words, more) => peer.request('push/event', event(words, more)),
    say: async (words, more) =>
      (await peer.request('channels/incoming', { messages: [message(words, more)] })).results[0],
    /** Every post that the peer was asked for, as `channel: text`. */
    posts: () => peer.got('channels/publish').map((post) => `${post.channelId}: ${post.content[0].text}`),
    /** Ends an outage that has just begun. */
    async comeBack() {
      const connections = peer.got('channels/list').length;
      await w.clock.advance(1000);
      await ready(connections + 1);
    },
  };
}
