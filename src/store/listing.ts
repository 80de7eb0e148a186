import type { Change, ConversationsQuery } from '../core/store.js';

/** The bounds, both excluded, between which the JSON of a page's names lies. The character after "/" is "0". */
export function boundsOf(agent: string | undefined, { after }: ConversationsQuery) {
  const start = agent === undefined ? undefined : JSON.stringify(agent).slice(0, -1);
  return {
    after: after === undefined ? '' : JSON.stringify(after),
    above: start === undefined ? '' : `${start}/`,
    // JSON text begins with a quote, and "#" is next.
    below: start === undefined ? '#' : `${start}0`,
  };
}

/** Any other change finds nothing to do in a scope that is not there, and must not get it listed. */
export const makesScope = ({ op }: Change): boolean =>
  op === 'put' || op === 'accept' || op === 'append' || op === 'move';
