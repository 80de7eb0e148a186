import type { Agent as PiAgent } from '@earendil-works/pi-agent-core';
import type { AssistantMessageEventStream } from '@earendil-works/pi-ai';
import { type Contestant, pastTurns, QUESTION, runTool, SYSTEM, TOOL } from '../script.ts';
import { model, pastTurn, streamWith } from './pi-provider.ts';

/** Either `pi-agent-core`. Each has its own stream, and its own schema library for the tool's `parameters`. */
export function piAgentWith(
  Agent: typeof PiAgent,
  createStream: () => AssistantMessageEventStream,
  parameters: object,
): Contestant {
  const execute = async (_id: string, input: { id: string }) => ({
    content: [{ type: 'text', text: runTool(input) }],
    details: {},
  });
  const tools = [{ ...TOOL, label: TOOL.name, parameters, execute }];
  const streamFn = streamWith(createStream);
  return async () => ({
    async converse(turns) {
      const messages = pastTurns(turns, pastTurn);
      const agent = new Agent({ initialState: { systemPrompt: SYSTEM, model, tools, messages }, streamFn });
      let text = '';
      agent.subscribe((event) => {
        if (event.type === 'message_update' && event.assistantMessageEvent.type === 'text_delta')
          text += event.assistantMessageEvent.delta;
      });
      return {
        async turn() {
          text = '';
          await agent.prompt(QUESTION);
          return text;
        },
      };
    },
  });
}
