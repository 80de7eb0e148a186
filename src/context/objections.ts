import type { Conversation } from '../agent/conversation.js';
import type { MediaRule } from '../agent/state.js';
import type { Block } from '../core/blocks.js';
import { messageOf } from '../core/errors.js';
import { marksOf, type Objection } from '../core/membrane.js';
import { LEAST_ROOM } from './prompts.js';
import type { ContextWindow } from './window.js';

/** Providers say what they object to only in words. The first match wins. */
const WORDS: [Objection, RegExp][] = [
  [
    'too-long',
    /prompt is too long|input is too long|context[_ ](length|size|window)|too many (input )?tokens|request_too_large|request is too large|exceeds the maximum number of tokens/i,
  ],
  [
    'reasoning',
    /signature|\b(redacted_)?thinking\b|encrypted[_ ]content|reasoning[_ ](item|content|block)|type 'reasoning'/i,
  ],
  ['media', /\bimages?\b|image_|\bpdf\b|media[_ ]type/i],
];

/** A shrunken window is this much of the request that was too long. */
const SHRINK = 0.7;

function objectionIn(error: unknown): Objection | undefined {
  const { objection, retryable, permanent } = marksOf(error);
  if (objection || retryable || permanent) return objection;
  const cause = error instanceof Error && typeof error.cause === 'string' ? error.cause : '';
  const words = `${messageOf(error)} ${cause}`;
  return WORDS.find(([, pattern]) => pattern.test(words))?.[0];
}

/**
 * Changes how requests are built, for good, so that what the provider objected to in `error` cannot block the agent.
 * Returns whether that changed anything. `tries` counts the earlier repairs for this same request.
 */
export function answerObjection(
  conversation: Conversation,
  window: ContextWindow,
  error: unknown,
  tries: number,
): boolean {
  const { watermarks, window: state } = conversation;
  const { repairs } = state.value;
  switch (objectionIn(error)) {
    case 'too-long': {
      const room = Math.floor(Math.min(window.tokens, window.style.room) * SHRINK);
      if (room < LEAST_ROOM) return false;
      state.update({ room });
      break;
    }
    case 'reasoning':
      if (!window.rows.some(({ content }) => content.some(isSigned))) return false;
      state.update({ repairs: { ...repairs, reasoningThrough: watermarks.end } });
      break;
    case 'media': {
      const rule = nextSuspects(window, watermarks.answered, tries);
      if (!rule) return false;
      const oldest = window.rows[0]?.position ?? 0;
      state.update({
        repairs: {
          ...repairs,
          media: [...(repairs?.media?.filter(({ last }) => last >= oldest) ?? []), rule],
        },
      });
      break;
    }
    default:
      return false;
  }
  conversation.rewritten('repair');
  return true;
}

const isSigned = (block: Block) =>
  block.type === 'reasoning' || (block.type === 'tool-call' && block.providerData !== undefined);

const mediaIn = (content: readonly Block[]): number[] =>
  content.flatMap((block) =>
    block.type === 'tool-result' ? mediaIn(block.content) : 'data' in block ? block.data.length : [],
  );

/** An error does not say which attachment it means. The largest goes first, then those that are new, then all. */
function nextSuspects({ rows }: ContextWindow, answered: number, tries: number): MediaRule | undefined {
  const media = rows.flatMap(({ position, content }) =>
    mediaIn(content).map((length) => ({ position, length })),
  );
  const [largest] = media.toSorted((a, b) => b.length - a.length);
  const last = media.at(-1)?.position;
  if (!largest || last === undefined) return undefined;
  if (tries === 0) return { first: largest.position, last: largest.position, leastLength: largest.length };
  return { first: tries === 1 && last > answered ? answered + 1 : 1, last, leastLength: 0 };
}
