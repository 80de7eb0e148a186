import type { ReasoningBlock } from '../../core/blocks.js';
import type { FinishReason, MembraneEvent, Usage } from '../../core/membrane.js';
import { UnfinishedResponse } from './failure.js';
import type { ByProvider } from './model.js';

interface FinishPart {
  type: 'finish';
  finishReason: { unified: string; raw?: string };
  usage: { inputTokens: { total?: number; cacheRead?: number }; outputTokens: { total?: number } };
}

/** The stream parts that we read. They are the same in versions 3 and 4. */
type Part = { providerMetadata?: ByProvider } & (
  | { type: 'text-delta'; delta: string }
  | { type: 'reasoning-start' | 'reasoning-delta' | 'reasoning-end'; id: string; delta?: string }
  | { type: 'tool-call'; toolCallId: string; toolName: string; input: string; providerExecuted?: boolean }
  | { type: 'error'; error: unknown }
  | FinishPart
);

const isPart = (part: { type: string }): part is Part =>
  /^(text-delta|reasoning-(start|delta|end)|tool-call|error|finish)$/.test(part.type);

/** Ends with a `finish`, or throws. */
export async function* eventsOf(parts: AsyncIterable<{ type: string }>): AsyncGenerator<MembraneEvent> {
  const reasoning = new Map<string, ReasoningBlock>();
  let called = false;
  let finish: FinishPart | undefined;
  for await (const part of parts) {
    if (!isPart(part)) continue;
    const kept = part.providerMetadata && { providerData: part.providerMetadata };
    switch (part.type) {
      case 'text-delta':
        if (part.delta) yield { type: 'text', text: part.delta };
        break;
      case 'reasoning-start':
      case 'reasoning-delta':
      case 'reasoning-end': {
        const open = reasoning.get(part.id) ?? { type: 'reasoning', text: '' };
        const block = { ...open, text: open.text + (part.delta ?? ''), ...kept };
        reasoning.set(part.id, block);
        if (part.type !== 'reasoning-end') break;
        reasoning.delete(part.id);
        if (block.text || block.providerData) yield block;
        break;
      }
      case 'tool-call':
        if (part.providerExecuted) break;
        called = true;
        yield {
          type: 'tool-call',
          id: part.toolCallId,
          name: part.toolName,
          input: inputOf(part.input),
          ...kept,
        };
        break;
      case 'error':
        throw part.error;
      case 'finish':
        // Reading on to the end leaves the connection fit for the next request.
        finish = part;
    }
  }
  if (!finish || wasCut(finish)) throw new UnfinishedResponse();
  const usage = usageOf(finish);
  yield { type: 'finish', reason: reasonOf(finish, called), ...(usage && { usage }) };
}

function inputOf(json: string): unknown {
  try {
    return JSON.parse(json.trim() || '{}');
  } catch {
    return json;
  }
}

/** Some packages make up a `finish` when the body ends early. It has no reason from the provider. */
function wasCut({ finishReason: { unified, raw } }: FinishPart): boolean {
  if (unified === 'other') return !raw || /error|abort|insufficient/i.test(raw);
  return unified === 'error' || unified === 'interrupted';
}

function reasonOf({ finishReason: { unified } }: FinishPart, called: boolean): FinishReason {
  if (unified === 'content-filter') return 'refusal';
  if (unified === 'length') return 'length';
  return called ? 'tool-calls' : 'stop';
}

function usageOf({ usage: { inputTokens, outputTokens } }: FinishPart): Usage | undefined {
  if (inputTokens.total === undefined && outputTokens.total === undefined) return undefined;
  return {
    inputTokens: inputTokens.total ?? 0,
    outputTokens: outputTokens.total ?? 0,
    ...(inputTokens.cacheRead !== undefined && { cachedInputTokens: inputTokens.cacheRead }),
  };
}
