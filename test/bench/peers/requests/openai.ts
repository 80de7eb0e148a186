import {
  Agent,
  type AgentInputItem,
  assistant,
  type ModelRequest,
  Runner,
  setTracingDisabled,
  tool,
  Usage,
  user,
} from '@openai/agents';
import { queued } from './host.js';
import { callPart, type Part, SYSTEM, TOOL, TOOL_INPUT, toolPart } from './model.js';

setTracingDisabled(true);

function partsOf({ systemInstructions = '', tools, input }: ModelRequest): Part[] {
  return [
    { kind: 'system', text: systemInstructions },
    ...tools.flatMap((each) =>
      each.type === 'function' ? toolPart(each.name, each.description, each.parameters) : [],
    ),
    ...input.flatMap((item): Part | Part[] => {
      if (item.type === 'function_call') return callPart(item.name, JSON.parse(item.arguments));
      if (item.type === 'function_call_result') return { kind: 'result', text: item.output.text };
      return item.content.map(({ text }) => ({ kind: item.role, text }));
    }),
  ];
}

export const openai = queued('@openai/agents', '`callModelInputFilter`', (stage) => {
  const agent = new Agent({
    name: 'helper',
    instructions: SYSTEM,
    tools: [tool({ ...TOOL, parameters: TOOL_INPUT, execute: stage.lookUp })],
    model: {
      async getResponse(request) {
        const reply = await stage.model(partsOf(request));
        const item =
          'text' in reply
            ? assistant(reply.text)
            : {
                type: 'function_call',
                callId: reply.id,
                name: TOOL.name,
                arguments: JSON.stringify(reply.input),
              };
        return { usage: new Usage(), output: [item] };
      },
    },
  });
  const runner = new Runner({ tracingDisabled: true });
  const history: AgentInputItem[] = [];

  return async (input, late) => {
    history.push(...input.map((text) => user(text)));
    // A run forgets what its filter added, so the host keeps the history and copies the run's new items to it.
    let copied = history.length;
    const result = await runner.run(agent, [...history], {
      callModelInputFilter({ modelData }) {
        history.push(...modelData.input.slice(copied), ...late().map((text) => user(text)));
        copied = modelData.input.length;
        return { ...modelData, input: [...history] };
      },
    });
    history.push(...result.history.slice(copied));
    return result.finalOutput ?? '';
  };
});
