/** A server's channel, and its thread if there is one. */
export interface Destination {
  serverId: string;
  channelId: string;
  threadId?: string;
}

/** No two different destinations share a key, whatever their ids contain. */
export function destinationKey({ serverId, channelId, threadId }: Destination): string {
  return JSON.stringify(threadId === undefined ? [serverId, channelId] : [serverId, channelId, threadId]);
}

export function parseDestinationKey(key: string): Destination {
  const ids: Parameters<typeof destination> = JSON.parse(key);
  return destination(...ids);
}

export function destination(serverId: string, channelId: string, threadId?: string): Destination {
  return threadId === undefined ? { serverId, channelId } : { serverId, channelId, threadId };
}

export function sameChannel(a: Destination, b: Destination): boolean {
  return a.serverId === b.serverId && a.channelId === b.channelId;
}

/** Where a turn's plain text goes. */
export type Locus =
  | { kind: 'channel'; to: Destination }
  | { kind: 'ask'; id: string }
  /** `channelId` is a module's own name for a place that it serves. */
  | { kind: 'host'; channelId?: string };

export function locusKey(locus: Locus): string {
  if (locus.kind === 'channel') return destinationKey(locus.to);
  if (locus.kind === 'ask') return `ask:${locus.id}`;
  return locus.channelId === undefined ? 'host' : `host:${locus.channelId}`;
}

export function channelOf(locus: Locus | undefined): Destination | undefined {
  return locus?.kind === 'channel' ? locus.to : undefined;
}

/** The locus of what a turn leaves for later. An `ask`'s caller is gone by then, so the host stands in. */
export function inheritedLocus(locus: Locus): Locus {
  return locus.kind === 'ask' ? { kind: 'host' } : locus;
}
