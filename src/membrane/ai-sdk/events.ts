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

const READ: ReadonlySet<string> = new Set<Part['type']>([
  'text-delta',
  'reasoning-start',
  'reasoning-delta',
  'reasoning-end',
  'tool-call',
  'error',
  'finish',
]);

const isPart = (part: { type: string }): part is Part => READ.has(part.type);

/** Turns the parts of one response into events. */
export class PartReader {
  readonly #reasoning = new Map<string, ReasoningBlock>();
  #called = false;
  #finish: FinishPart | undefined;

  /** The event that `part` completes, if any. It throws the provider's error. */
  read(part: { type: string }): MembraneEvent | undefined {
    if (!isPart(part)) return undefined;
    const kept = part.providerMetadata && { providerData: part.providerMetadata };
    switch (part.type) {
      case 'text-delta':
        return part.delta ? { type: 'text', text: part.delta } : undefined;
      case 'reasoning-start':
      case 'reasoning-delta':
      case 'reasoning-end': {
        const open = this.#reasoning.get(part.id) ?? { type: 'reasoning', text: '' };
        const block = { ...open, text: open.text + (part.delta ?? ''), ...kept };
        this.#reasoning.set(part.id, block);
        if (part.type !== 'reasoning-end') return undefined;
        this.#reasoning.delete(part.id);
        return block.text || block.providerData ? block : undefined;
      }
      case 'tool-call':
        if (part.providerExecuted) return undefined;
        this.#called = true;
        return {
          type: 'tool-call',
          id: part.toolCallId,
          name: part.toolName,
          input: inputOf(part.input),
          ...kept,
        };
      case 'error':
        throw part.error;
      case 'finish':
        this.#finish = part;
        return undefined;
    }
  }

  /** The last event, once the stream has ended. It throws if the response was cut. */
  finish(): MembraneEvent {
    const finish = this.#finish;
    if (!finish || wasCut(finish)) throw new UnfinishedResponse();
    const usage = usageOf(finish);
    return { type: 'finish', reason: reasonOf(finish, this.#called), ...(usage && { usage }) };
  }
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
