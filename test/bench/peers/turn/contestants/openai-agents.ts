import {
  Agent,
  type AgentInputItem,
  assistant,
  type Model,
  Runner,
  setTracingDisabled,
  tool,
  user,
} from '@openai/agents';
import { z } from 'zod';
import {
  type Contestant,
  INPUT,
  PREAMBLE,
  pastTurns,
  QUESTION,
  REPLY,
  RESULT,
  respond,
  runTool,
  SYSTEM,
  TOOL,
} from '../script.ts';

const call = (callId: string) =>
  ({
    type: 'function_call',
    callId,
    name: TOOL.name,
    arguments: JSON.stringify(INPUT),
    status: 'completed',
  }) as const;

const model: Model = {
  getResponse: () => Promise.reject(new Error('This model only streams.')),
  async *getStreamedResponse({ input }) {
    const items = Array.isArray(input) ? input : [];
    const last = items.at(-1);
    const { deltas, callId } = respond(
      items,
      last?.type === 'function_call_result' ? last.output.text : undefined,
    );
    yield { type: 'response_started' };
    for (const delta of deltas) yield { type: 'output_text_delta', delta };
    const output = [assistant(deltas.join('')), ...(callId ? [call(callId)] : [])];
    const usage = { inputTokens: 1, outputTokens: 1, totalTokens: 2 };
    yield { type: 'response_done', response: { id: 'response', usage, output } };
  },
};

setTracingDisabled(true);
const runner = new Runner({ tracingDisabled: true });
const agent = new Agent({
  name: 'helper',
  instructions: SYSTEM,
  model,
  tools: [tool({ ...TOOL, parameters: z.object({ id: z.string() }), execute: runTool })],
});

const pastTurn = (callId: string): AgentInputItem[] => [
  user(QUESTION),
  assistant(PREAMBLE),
  call(callId),
  {
    type: 'function_call_result',
    callId,
    name: TOOL.name,
    status: 'completed',
    output: { type: 'text', text: RESULT },
  },
  assistant(REPLY),
];

export default (async () => ({
  async converse(turns) {
    let history = pastTurns(turns, pastTurn);
    return {
      async turn() {
        const result = await runner.run(agent, [...history, user(QUESTION)], { stream: true });
        let text = '';
        for await (const event of result)
          if (event.type === 'raw_model_stream_event' && event.data.type === 'output_text_delta')
            text += event.data.delta;
        await result.completed;
        history = result.history;
        return text;
      },
    };
  },
})) satisfies Contestant;
