import { createHash } from 'node:crypto';
import type { Coalesce, Receipt, Subject } from '../../core/server.js';
import type { WireCoalesce } from './wire.js';

export const digest = (...parts: unknown[]): string =>
  createHash('sha256').update(JSON.stringify(parts)).digest('base64url').slice(0, 22);

/** What `push/render` must be told of a batch. It is kept in each notice's id, and so survives a restart. */
export interface Topic {
  featureSet: string;
  key: string;
  channelScoped: boolean;
}

type Packed = [binding: string, eventId: string, topic?: Topic];

const unpack = (id: string): Packed => JSON.parse(id);

/**
 * Who is behind a server's id. It is part of every id and key that the runtime gets, so a server id that is
 * pointed elsewhere can neither repeat nor replace what the earlier server sent.
 */
export class Binding {
  readonly #id: string;

  constructor(identity: unknown) {
    this.#id = digest(identity);
  }

  eventId(wireId: string, topic?: Topic): string {
    return JSON.stringify((topic ? [this.#id, wireId, topic] : [this.#id, wireId]) satisfies Packed);
  }

  /** For a message that has no event id of its own. */
  messageEventId(channelId: string, messageId: string): string {
    return digest(this.#id, channelId, messageId);
  }

  /** A subject belongs to `featureSet`, or without one to its channel. */
  coalesce({ key, initial, retract, deferred, data }: WireCoalesce, featureSet?: string): Coalesce {
    return {
      key: `${this.#id} ${digest(featureSet, key)}`,
      scope: featureSet,
      initial,
      retract,
      deferred,
      data,
    };
  }

  owns({ key }: Subject): boolean {
    return key.startsWith(this.#id);
  }
}

export const wireIdOf = (eventId: string): string => unpack(eventId)[1];

export const topicOf = (eventId: string): Topic | undefined => unpack(eventId)[2];

/** A receipt in the server's own ids. */
export function onWire(receipt: Receipt): Receipt {
  const { coalesce } = receipt;
  if (coalesce?.priorEventId === undefined) return receipt;
  return { ...receipt, coalesce: { ...coalesce, priorEventId: wireIdOf(coalesce.priorEventId) } };
}
