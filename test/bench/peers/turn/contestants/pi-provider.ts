import type { AssistantMessage, AssistantMessageEventStream, Message } from '@earendil-works/pi-ai';
import { INPUT, PREAMBLE, QUESTION, REPLY, RESULT, respond, TOOL } from '../script.ts';

// The three pi packages have one shape of model, message and stream.

const free = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

export const model = {
  id: 'instant',
  name: 'instant',
  api: 'fake',
  provider: 'fake',
  baseUrl: '',
  reasoning: false,
  input: ['text' as const],
  cost: free,
  contextWindow: 100_000_000,
  maxTokens: 1000,
};

const response = (
  content: AssistantMessage['content'],
  stopReason: 'toolUse' | 'stop',
): AssistantMessage => ({
  role: 'assistant',
  content,
  api: model.api,
  provider: model.provider,
  model: model.id,
  usage: { input: 1, output: 1, cacheRead: 0, cacheWrite: 0, totalTokens: 2, cost: { ...free, total: 0 } },
  stopReason,
  timestamp: Date.now(),
});

const call = (id: string) => ({ type: 'toolCall' as const, id, name: TOOL.name, arguments: { ...INPUT } });

export const pastTurn = (id: string): Message[] => [
  { role: 'user', content: [{ type: 'text', text: QUESTION }], timestamp: Date.now() },
  response([{ type: 'text', text: PREAMBLE }, call(id)], 'toolUse'),
  {
    role: 'toolResult',
    toolCallId: id,
    toolName: TOOL.name,
    content: [{ type: 'text', text: RESULT }],
    isError: false,
    timestamp: Date.now(),
  },
  response([{ type: 'text', text: REPLY }], 'stop'),
];

export const streamWith =
  (createStream: () => AssistantMessageEventStream) =>
  (_model: unknown, { messages }: { messages: readonly Message[] }) => {
    const last = messages.at(-1);
    const result = last?.role === 'toolResult' ? last.content[0] : undefined;
    const { deltas, callId } = respond(messages, result?.type === 'text' ? result.text : undefined);
    const reason = callId ? 'toolUse' : 'stop';
    const block = { type: 'text' as const, text: '' };
    const partial = response([block], reason);
    const stream = createStream();
    stream.push({ type: 'start', partial });
    stream.push({ type: 'text_start', contentIndex: 0, partial });
    for (const delta of deltas) {
      block.text += delta;
      stream.push({ type: 'text_delta', contentIndex: 0, delta, partial });
    }
    stream.push({ type: 'text_end', contentIndex: 0, content: block.text, partial });
    if (callId) {
      const toolCall = call(callId);
      partial.content.push(toolCall);
      stream.push({ type: 'toolcall_start', contentIndex: 1, partial });
      stream.push({ type: 'toolcall_end', contentIndex: 1, toolCall, partial });
    }
    stream.push({ type: 'done', reason, message: partial });
    return stream;
  };
