import { z } from 'zod';
import type { ContentBlock } from '../../core/blocks.js';
import type { ContextRequest } from '../../core/context-source.js';
import { describeIssues, validate } from '../../core/validate.js';
import { matching } from './capabilities.js';
import type { Policy } from './policy.js';
import type { Session } from './session.js';
import type { Turns } from './turns.js';
import { content } from './wire.js';

const HOOK = 'contextHooks.beforeInference';
const POSITIONS = ['system', 'beforeUser', 'afterUser'] as const;
const REASONS_TO_ASK = [...matching(`${HOOK}.*`), ...matching(`${HOOK}.inject.*`)];

const answer = z.object({ contextInjections: z.array(z.unknown()).max(100).default([]) });
const injection = z.object({ position: z.enum(POSITIONS), content });

export const mayBeAsked = (policy: Policy): boolean => REASONS_TO_ASK.some((each) => policy.allows(each));

/** Calls `context/beforeInference`. Each injection is judged by the grant in force when the answer comes. */
export async function beforeInference(
  session: Session,
  turns: Turns,
  request: ContextRequest,
  timeoutMs: number,
): Promise<ContentBlock[] | undefined> {
  if (!REASONS_TO_ASK.some((capability) => session.grant.has(capability))) return undefined;
  const params = {
    ...turns.of(request).ids,
    userMessage: session.grant.has(`${HOOK}.observe`) ? (request.message ?? null) : null,
    model: turns.modelOf(request),
  };
  const raw = await session.consult('context/beforeInference', params, { timeoutMs, signal: request.signal });
  const { contextInjections } = validate(answer, raw, 'server-failed', 'its answer is malformed');
  const admitted = contextInjections.flatMap((each) => {
    const { data, error } = injection.safeParse(each);
    if (data && session.grant.has(`${HOOK}.inject.${data.position}`)) return [data];
    const why = error ? describeIssues(error, 1) : `it has no grant of ${HOOK}.inject.${data.position}`;
    session.warn(`an injection was left out: ${why}`);
    return [];
  });
  return POSITIONS.flatMap((at) => admitted.flatMap((each) => (each.position === at ? each.content : [])));
}
