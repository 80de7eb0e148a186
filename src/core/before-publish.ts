import type { Destination } from './destination.js';
import type { Origin } from './events.js';

export interface Outgoing extends Origin {
  /** Absent for a send tool that cannot say beforehand where it sends. */
  destination: Destination | undefined;
  /** The whole text, before it is split. */
  text: string;
  /** Present if a send tool is about to send it. */
  tool?: string;
  signal: AbortSignal;
}

/** Nothing or `true` passes the text, `{ text }` changes it, and `{ hold }` or `false` keeps it as a draft. */
export type PublishVerdict = boolean | undefined | { text: string } | { hold: string };

// biome-ignore lint/suspicious/noConfusingVoidType: a hook that returns nothing must fit
export type BeforePublish = (outgoing: Outgoing) => PublishVerdict | void | Promise<PublishVerdict | void>;
