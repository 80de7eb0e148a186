import { z } from 'zod';
import type { Conversation } from '../agent/conversation.js';
import type { Compactor } from '../context/compactor.js';
import type { Prompts } from '../context/prompts.js';
import { EarshotError } from '../core/errors.js';
import { textTokens } from '../core/tokens.js';
import { validate } from '../core/validate.js';
import type { Toolbox } from '../tools/toolbox.js';

/** The share of `contextTokens` that a conversation's pinned notes may take together. */
const PINNED_SHARE = 1 / 10;

const REFUSED = 'Nothing was pinned';

const note = z.object({
  name: z.string().min(1).max(200),
  text: z.string().regex(/\S/, 'it must not be blank'),
});

/** Sets a note that every request of the conversation shows. */
export function pin({ pins, agent }: Conversation, name: string, text: string): void {
  validate(note, { name, text }, 'invalid-input', REFUSED);
  const others = [...pins.keys()].flatMap((other) => (other === name ? [] : (pins.get(other) ?? [])));
  const tokens = textTokens([...others, text].join('\n'));
  const limit = Math.floor(agent.contextTokens * PINNED_SHARE);
  if (tokens > limit) {
    throw new EarshotError(
      'invalid-input',
      `${REFUSED}: the notes would take ${tokens} tokens, and may take ${limit}, a tenth of contextTokens.`,
    );
  }
  pins.set(name, text);
}

/** Returns whether there was such a note. */
export function unpin({ pins }: Conversation, name: string): boolean {
  const known = pins.get(name) !== undefined;
  pins.delete(name);
  return known;
}

export async function compactNow(
  parts: { prompts: Prompts; toolbox: Toolbox; compactor: Compactor },
  conversation: Conversation,
): Promise<boolean> {
  if (conversation.agent.config.compaction === false) {
    throw new EarshotError(
      'invalid-option',
      `Agent "${conversation.agent.name}" has compaction: false, so nothing was summarised.`,
    );
  }
  const load = () => parts.prompts.preview(conversation, parts.toolbox.preview(conversation));
  return parts.compactor.compactNow(conversation, async () => (await load()).window);
}
