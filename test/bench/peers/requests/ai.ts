import { type ModelMessage, ToolLoopAgent, tool } from 'ai';
import type { MockLanguageModelV4 } from 'ai/test';
import { queued } from './host.js';
import { callPart, type Part, SYSTEM, TOOL, TOOL_INPUT, toolPart } from './model.js';

type Generate = MockLanguageModelV4['doGenerate'];

function partsOf({ prompt, tools = [] }: Parameters<Generate>[0]): Part[] {
  return [
    ...tools.flatMap((each) =>
      each.type === 'function' ? toolPart(each.name, each.description, each.inputSchema) : [],
    ),
    ...prompt.flatMap(({ role, content }): Part[] => {
      if (role === 'system') return [{ kind: role, text: content }];
      return content.flatMap((block) => {
        if (block.type === 'tool-call') return callPart(block.toolName, block.input);
        if (block.type === 'tool-result' && block.output.type === 'text')
          return { kind: 'result', text: block.output.value };
        return block.type === 'text' && role !== 'tool' ? { kind: role, text: block.text } : [];
      });
    }),
  ];
}

const asUser = (content: string): ModelMessage => ({ role: 'user', content });

export const ai = queued('ai', '`prepareStep`', (stage) => {
  const doGenerate: Generate = async (request) => {
    const reply = await stage.model(partsOf(request));
    return {
      content: [
        'text' in reply
          ? { type: 'text', text: reply.text }
          : {
              type: 'tool-call',
              toolCallId: reply.id,
              toolName: TOOL.name,
              input: JSON.stringify(reply.input),
            },
      ],
      finishReason: { unified: 'text' in reply ? 'stop' : 'tool-calls', raw: undefined },
      usage: { inputTokens: {}, outputTokens: {} },
      warnings: [],
    };
  };
  // The package's own mock would keep every request.
  const model = {
    specificationVersion: 'v4',
    provider: 'bench',
    modelId: 'scripted',
    supportedUrls: {},
    doGenerate,
  };
  const tools = {
    [TOOL.name]: tool({ description: TOOL.description, inputSchema: TOOL_INPUT, execute: stage.lookUp }),
  };
  let history: ModelMessage[] = [];

  return async (input, late) => {
    const agent = new ToolLoopAgent({
      model,
      instructions: SYSTEM,
      tools,
      prepareStep({ messages }) {
        history = [...messages, ...late().map(asUser)];
        return { messages: history };
      },
    });
    const { text } = await agent.generate({ messages: [...history, ...input.map(asUser)] });
    history.push({ role: 'assistant', content: text });
    return text;
  };
});
