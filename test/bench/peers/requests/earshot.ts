import {
  AgentFramework,
  type Block,
  type ChannelPort,
  type MembraneRequest,
  memoryStore,
  tool,
} from 'earshot';
import { summarize } from '../../replay/script.js';
import { callPart, type Part, SILENCE, SYSTEM, TOOL, TOOL_INPUT, toolPart } from './model.js';
import type { Contender, Start } from './play.js';

function partsOf({ system, tools, messages }: MembraneRequest): Part[] {
  const read = (kind: Part['kind'], block: Block): Part[] => {
    if (block.type === 'tool-call') return [callPart(block.name, block.input)];
    if (block.type === 'tool-result') return block.content.flatMap((inner) => read('result', inner));
    return block.type === 'text' ? [{ kind, text: block.text }] : [];
  };
  return [
    { kind: 'system', text: system },
    ...tools.map(({ name, description, inputSchema }) => toolPart(name, description, inputSchema)),
    ...messages.flatMap(({ role, content }) =>
      content.flatMap((block) => read(role === 'assistant' ? role : 'user', block)),
    ),
  ];
}

const start =
  (settings: { contextTokens?: number }): Start =>
  async ({ clock, rooms, meter, think, model, lookUp }) => {
    let port: ChannelPort | undefined;
    const framework = await AgentFramework.create({
      store: memoryStore(),
      clock,
      agents: [{ name: 'helper', systemPrompt: SYSTEM, ...settings }],
      tools: [tool({ ...TOOL, input: TOOL_INPUT, run: lookUp })],
      membrane: {
        async *stream(request) {
          if (request.purpose === 'summary') {
            meter.requested(partsOf(request), true);
            await think();
            return yield* summarize(request);
          }
          const reply = await model(partsOf(request));
          if ('id' in reply) yield { type: 'tool-call', name: TOOL.name, ...reply };
          else if (reply.text !== SILENCE) yield { type: 'text', ...reply };
          yield { type: 'finish', reason: 'id' in reply ? 'tool-calls' : 'stop' };
        },
      },
      servers: [
        {
          id: 'chat',
          start(given) {
            port = given;
            port.register(rooms.map((id) => ({ id, label: id })));
          },
          async publish({ channelId, text, key }) {
            meter.posted(channelId, text);
            return { delivered: true, messageId: key };
          },
        },
      ],
    });
    await framework.start();
    return {
      hear: ({ line, channelId, author, text, tags }) =>
        port?.incoming({
          channelId,
          messageId: `m${line}`,
          author: { id: author, name: author },
          content: text,
          tags,
        }),
      stop: () => framework.stop(),
    };
  };

export const earshot: Contender = {
  name: 'earshot',
  best: '`contextTokens: 1_000_000`, so that it keeps the whole history in view as the peers do',
  asItComes: start({}),
  atItsBest: start({ contextTokens: 1_000_000 }),
};
