import { type ModelMessage, ToolLoopAgent, tool } from 'ai';
import { z } from 'zod';
import {
  type Contestant,
  INPUT,
  PREAMBLE,
  pastTurns,
  QUESTION,
  REPLY,
  RESULT,
  runTool,
  SYSTEM,
  TOOL,
} from '../script.ts';
import { model } from './ai-provider.ts';

const agent = new ToolLoopAgent({
  model,
  instructions: SYSTEM,
  tools: {
    [TOOL.name]: tool({
      description: TOOL.description,
      inputSchema: z.object({ id: z.string() }),
      execute: runTool,
    }),
  },
  telemetry: { isEnabled: false },
});

const pastTurn = (toolCallId: string): ModelMessage[] => [
  { role: 'user', content: QUESTION },
  {
    role: 'assistant',
    content: [
      { type: 'text', text: PREAMBLE },
      { type: 'tool-call', toolCallId, toolName: TOOL.name, input: { ...INPUT } },
    ],
  },
  {
    role: 'tool',
    content: [
      { type: 'tool-result', toolCallId, toolName: TOOL.name, output: { type: 'text', value: RESULT } },
    ],
  },
  { role: 'assistant', content: [{ type: 'text', text: REPLY }] },
];

export default (async () => ({
  async converse(turns) {
    const messages = pastTurns(turns, pastTurn);
    return {
      async turn() {
        messages.push({ role: 'user', content: QUESTION });
        const result = await agent.stream({ messages });
        let text = '';
        for await (const delta of result.textStream) text += delta;
        messages.push(...(await result.responseMessages));
        return text;
      },
    };
  },
})) satisfies Contestant;
