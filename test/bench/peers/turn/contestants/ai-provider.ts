import type { LanguageModel } from 'ai';
import { INPUT, respond, TOOL } from '../script.ts';

const usage = {
  inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 1, text: 1, reasoning: 0 },
};

/** The fake provider of both `ai` and `aiSdkMembrane`. */
export const model: Extract<LanguageModel, { specificationVersion: 'v4' }> = {
  specificationVersion: 'v4',
  provider: 'fake',
  modelId: 'instant',
  supportedUrls: {},
  doGenerate: () => Promise.reject(new Error('This model only streams.')),
  async doStream({ prompt }) {
    const last = prompt.at(-1);
    const part = last?.role === 'tool' ? last.content[0] : undefined;
    const output = part?.type === 'tool-result' ? part.output : undefined;
    const { deltas, callId } = respond(prompt, output?.type === 'text' ? output.value : undefined);
    const stream = new ReadableStream({
      start(parts) {
        parts.enqueue({ type: 'stream-start', warnings: [] });
        parts.enqueue({ type: 'text-start', id: 'text' });
        for (const delta of deltas) parts.enqueue({ type: 'text-delta', id: 'text', delta });
        parts.enqueue({ type: 'text-end', id: 'text' });
        if (callId)
          parts.enqueue({
            type: 'tool-call',
            toolCallId: callId,
            toolName: TOOL.name,
            input: JSON.stringify(INPUT),
          });
        const unified = callId ? 'tool-calls' : 'stop';
        parts.enqueue({ type: 'finish', finishReason: { unified, raw: unified }, usage });
        parts.close();
      },
    });
    return { stream };
  },
};
