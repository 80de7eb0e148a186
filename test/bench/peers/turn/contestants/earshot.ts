import type { Membrane } from 'earshot';
import { INPUT, respond, TOOL } from '../script.ts';
import { earshotWith } from './earshot-runtime.ts';

const membrane: Membrane = {
  async *stream({ messages }) {
    const last = messages.at(-1)?.content[0];
    const result = last?.type === 'tool-result' ? last.content[0] : undefined;
    const { deltas, callId } = respond(messages, result?.type === 'text' ? result.text : undefined);
    for (const text of deltas) yield { type: 'text', text };
    if (callId) yield { type: 'tool-call', id: callId, name: TOOL.name, input: { ...INPUT } };
    yield {
      type: 'finish',
      reason: callId ? 'tool-calls' : 'stop',
      usage: { inputTokens: 1, outputTokens: 1 },
    };
  },
};

export default earshotWith(membrane);
