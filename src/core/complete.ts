import type { FinishReason, Membrane, MembraneRequest, Usage } from './membrane.js';
import { textTokens, tokensOf } from './tokens.js';

export interface Completion {
  text: string;
  reason: FinishReason;
  /** The provider's count, or else an estimate. */
  usage: Usage;
}

export const inputTokensOf = ({ system, messages }: Pick<MembraneRequest, 'system' | 'messages'>): number =>
  messages.reduce((sum, { content }) => sum + tokensOf(content), textTokens(system));

/** One request outside a turn, for its text alone. */
export async function complete(
  membrane: Membrane,
  request: Omit<MembraneRequest, 'tools'>,
  maxChars: number,
  onText?: (delta: string) => void,
): Promise<Completion> {
  request.signal.throwIfAborted();
  let text = '';
  const estimate = () => ({ inputTokens: inputTokensOf(request), outputTokens: textTokens(text) });
  for await (const event of membrane.stream({ ...request, tools: [] })) {
    request.signal.throwIfAborted();
    if (event.type === 'finish') return { text, reason: event.reason, usage: event.usage ?? estimate() };
    if (event.type !== 'text') continue;
    text += event.text;
    onText?.(event.text);
    if (text.length > maxChars) return { text, reason: 'length', usage: estimate() };
  }
  throw new Error("The model's stream ended before it had finished.");
}
