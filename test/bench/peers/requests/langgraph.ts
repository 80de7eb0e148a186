import { AIMessage, type BaseMessage, HumanMessage } from '@langchain/core/messages';
import { tool } from '@langchain/core/tools';
import { convertToOpenAITool } from '@langchain/core/utils/function_calling';
import { MessagesAnnotation, START, StateGraph } from '@langchain/langgraph';
import { ToolNode, toolsCondition } from '@langchain/langgraph/prebuilt';
import { queued } from './host.js';
import { callPart, type Part, SYSTEM, TOOL, TOOL_INPUT, toolPart } from './model.js';

function partsOf(message: BaseMessage): Part[] {
  const { text } = message;
  if (!AIMessage.isInstance(message)) return [{ kind: message.type === 'tool' ? 'result' : 'user', text }];
  if (text) return [{ kind: 'assistant', text }];
  return (message.tool_calls ?? []).map(({ name, args }) => callPart(name, args));
}

const asUser = (text: string) => new HumanMessage(text);

export const langgraph = queued('@langchain/langgraph', "the model's node", (stage) => {
  const lookUp = tool(stage.lookUp, { ...TOOL, schema: TOOL_INPUT });
  const { name, description, parameters } = convertToOpenAITool(lookUp).function;
  const graph = new StateGraph(MessagesAnnotation)
    .addNode('model', async ({ messages }, { configurable }) => {
      const added = configurable?.late().map(asUser);
      const reply = await stage.model([
        { kind: 'system', text: SYSTEM },
        toolPart(name, description, parameters),
        ...[...messages, ...added].flatMap(partsOf),
      ]);
      const said =
        'text' in reply
          ? reply.text
          : { content: '', tool_calls: [{ id: reply.id, name, args: reply.input }] };
      return { messages: [...added, new AIMessage(said)] };
    })
    .addNode('tools', new ToolNode([lookUp]))
    .addEdge(START, 'model')
    .addConditionalEdges('model', toolsCondition)
    .addEdge('tools', 'model')
    .compile();
  // A checkpointer would send the same requests, and keep a copy of the history for each step.
  let messages: BaseMessage[] = [];

  return async (input, late) => {
    ({ messages } = await graph.invoke(
      { messages: [...messages, ...input.map(asUser)] },
      { configurable: { late } },
    ));
    return messages.at(-1)?.text ?? '';
  };
});
