import { join } from 'node:path';
import type { CallbackManagerForLLMRun } from '@langchain/core/callbacks/manager';
import { BaseChatModel } from '@langchain/core/language_models/chat_models';
import {
  AIMessage,
  AIMessageChunk,
  type BaseMessage,
  HumanMessage,
  SystemMessage,
  ToolMessage,
} from '@langchain/core/messages';
import { ChatGenerationChunk } from '@langchain/core/outputs';
import { tool } from '@langchain/core/tools';
import { MemorySaver, MessagesAnnotation, START, StateGraph } from '@langchain/langgraph';
import { ToolNode, toolsCondition } from '@langchain/langgraph/prebuilt';
import { SqliteSaver } from '@langchain/langgraph-checkpoint-sqlite';
import { z } from 'zod';
import {
  type Contestant,
  checkSync,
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

class InstantModel extends BaseChatModel {
  _llmType() {
    return 'instant';
  }

  _generate = () => Promise.reject(new Error('This model only streams.'));

  override async *_streamResponseChunks(
    messages: BaseMessage[],
    _options: unknown,
    run?: CallbackManagerForLLMRun,
  ) {
    const last = messages.at(-1);
    const { deltas, callId } = respond(messages, last?.type === 'tool' ? last.content : undefined);
    const parts = deltas.map((content) => new AIMessageChunk({ content }));
    if (callId) {
      const call = { id: callId, name: TOOL.name, args: JSON.stringify(INPUT), index: 0 };
      parts.push(new AIMessageChunk({ content: '', tool_call_chunks: [call] }));
    }
    for (const message of parts) {
      const chunk = new ChatGenerationChunk({ message, text: message.text });
      yield chunk;
      await run?.handleLLMNewToken(chunk.text, undefined, undefined, undefined, undefined, { chunk });
    }
  }
}

const model = new InstantModel({});
const system = new SystemMessage(SYSTEM);
const graph = new StateGraph(MessagesAnnotation)
  .addNode('model', async ({ messages }) => ({ messages: [await model.invoke([system, ...messages])] }))
  .addNode('tools', new ToolNode([tool(runTool, { ...TOOL, schema: z.object({ id: z.string() }) })]))
  .addEdge(START, 'model')
  .addConditionalEdges('model', toolsCondition)
  .addEdge('tools', 'model');

const pastTurn = (id: string) => [
  new HumanMessage(QUESTION),
  new AIMessage({ content: PREAMBLE, tool_calls: [{ id, name: TOOL.name, args: { ...INPUT } }] }),
  new ToolMessage({ content: RESULT, tool_call_id: id, name: TOOL.name }),
  new AIMessage(REPLY),
];

async function openSqlite(folder: string): Promise<SqliteSaver> {
  const saver = SqliteSaver.fromConnString(join(folder, 'langgraph.sqlite'));
  saver.db.pragma('synchronous = NORMAL');
  // It sets its journal mode on first use.
  await saver.getTuple({ configurable: { thread_id: 'none' } });
  await checkSync((name) => saver.db.pragma(name, { simple: true }));
  return saver;
}

export default (async (folder) => {
  const sqlite = folder ? await openSqlite(folder) : undefined;
  const agent = graph.compile({ checkpointer: sqlite ?? new MemorySaver() });
  let threads = 0;
  return {
    async converse(turns) {
      const configurable = { thread_id: `user ${++threads}` };
      if (turns > 0)
        await agent.updateState({ configurable }, { messages: pastTurns(turns, pastTurn) }, 'model');
      return {
        async turn() {
          const input = { messages: [new HumanMessage(QUESTION)] };
          let text = '';
          for await (const [message] of await agent.stream(input, { configurable, streamMode: 'messages' }))
            if (message.type === 'ai') text += message.text;
          return text;
        },
      };
    },
    close: () => sqlite?.db.close(),
  };
}) satisfies Contestant;
