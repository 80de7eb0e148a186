import { messageOf } from '../core/errors.js';
import { marksOf, type Objection } from '../core/membrane.js';

/** Providers say what they object to only in words. The first match wins. */
const WORDS: [Objection, RegExp][] = [
  ['too-long', /(prompt|input) is too long|request(_| is )too.large|maximum (context|prompt) length/i],
  ['too-long', /exceed.{0,30}context.(length|size|window|limit)|context.(length|size|window).{0,20}exceed/i],
  ['too-long', /input token.{0,30}exceed|reduce the length of the messages/i],
  ['reasoning', /thought.signature|invalid.signature\b(?! *exception)|thinking`?\s+block|redacted_thinking/i],
  ['reasoning', /encrypted.content|reasoning.(item|content|block)|type 'reasoning'/i],
  ['media', /(?<![\w-])(images?|pdf)(?![\w-])|image_(url|parse)|invalid_image|media.type/i],
];

/** What in a request the provider objected to, if that is why it failed. */
export function objectionIn(error: unknown): Objection | undefined {
  const { objection, retryable, permanent } = marksOf(error);
  if (objection || retryable || permanent) return objection;
  // A message with a cause is the membrane's own and names the model, which may be called "…-thinking".
  const words = error instanceof Error && typeof error.cause === 'string' ? error.cause : messageOf(error);
  return WORDS.find(([, pattern]) => pattern.test(words))?.[0];
}
