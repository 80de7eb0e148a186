import type { Grant } from './grant.js';
import type { Policy } from './policy.js';
import type { Session } from './session.js';

/** How things stand with a server, across its connections. */
export interface Link {
  readonly policy: Policy;
  /** The connection, while it is open. */
  readonly session: Session | undefined;
  /** What the present policy grants under the last manifest that was seen. */
  readonly offered: Grant | undefined;
}
