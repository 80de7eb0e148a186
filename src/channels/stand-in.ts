import type { Block } from '../core/blocks.js';
import type { ContextRequest } from '../core/context-source.js';
import type { ChannelServer, NoticeBatch, Subject } from '../core/server.js';
import type { Description } from './description.js';
import { type Relay, ServerAway } from './relay.js';

type Indicator = Parameters<NonNullable<ChannelServer['typing']>>[0];

/** A server as the runtime asks things of it. Posts go through `Servers.publish`. */
export type KnownServer = Omit<ChannelServer, 'start' | 'stop' | 'publish' | 'exclusive'>;

const NO_CHANGES = () => [];

/**
 * Returns a function that makes a server's stand-in, whose methods run wherever that server does.
 * `starting` resolves with this process's name once its own start of a server is over, if one is under way.
 */
export function standIns(
  relay: Relay,
  starting: (serverId: string) => Promise<string> | undefined,
): (serverId: string, description: Description) => KnownServer {
  const typing = relay.defineNote('typing', ({ server }, indicator: Indicator) => server.typing?.(indicator));
  const admits = relay.define('admits', ({ server }, subject: Subject) => server.admits?.(subject) ?? true);
  const setOpen = relay.define(
    'setOpen',
    async ({ server }, { channelId, open }: { channelId: string; open: boolean }) => {
      await server.setOpen?.(channelId, open);
    },
    NO_CHANGES,
  );
  const render = relay.define<Omit<NoticeBatch, 'signal'>, string | Block[]>(
    'render',
    ({ server }, batch, { signal }) => {
      if (!server.render) throw new Error('it renders nothing');
      return server.render({ ...batch, signal });
    },
    NO_CHANGES,
  );
  const gather = relay.define('gatherContext', ({ server }, request: Omit<ContextRequest, 'signal'>, line) =>
    server.gatherContext?.({ ...request, signal: line.signal }),
  );

  return (serverId, { hasChannels, honoursKey, methods }) => {
    const at = (channelId?: string) => ({ serverId, channelId });
    const all: Required<Pick<KnownServer, Description['methods'][number]>> = {
      typing: (indicator) => typing(at(indicator.channelId), indicator),
      admits: (subject) => admits(at(subject.channelId), subject).catch(whenAway(true)),
      render: ({ signal, ...batch }) => render(at(batch.channelId), batch, { signal }),
      gatherContext: ({ signal, ...request }) =>
        gather(at(request.locus?.serverId === serverId ? request.locus.channelId : undefined), request, {
          signal,
        }),
      // Each copy is told. One that is away is told when it registers the channel again.
      async setOpen(channelId, open) {
        const self = await starting(serverId);
        const holders = new Set([...(self ? [self] : []), ...relay.holders(at(channelId))]);
        const telling = [...holders].map((process) =>
          setOpen(at(channelId), { channelId, open }, { among: [process] }).catch(whenAway(undefined)),
        );
        await Promise.all(telling);
      },
    };
    const own = Object.fromEntries(methods.map((name) => [name, all[name]]));
    return { id: serverId, hasChannels, honoursKey, ...own };
  };
}

const whenAway =
  <T>(value: T) =>
  (error: unknown): T => {
    if (error instanceof ServerAway) return value;
    throw error;
  };
