import { BACKGROUND_CONTEXT as context } from '@earendil-works/chord/context';
import { Agent } from '@earendil-works/pi-agent-core';
import { createModels, type Message, type Tool } from '@earendil-works/pi-ai';
import { fauxAssistantMessage, fauxProvider, fauxToolCall } from '@earendil-works/pi-ai/providers/faux';
import {
  AssistantEntry,
  createRegistry,
  defineExtension,
  defineTool,
  Harness,
  MemoryStorage,
  section,
} from '@earendil-works/pi-durable';
import { Agent as EarlierAgent } from '@mariozechner/pi-agent-core';
import { z } from 'zod';
import { Backlog, lineOf, post } from './host.js';
import { callPart, type Part, SYSTEM, TOOL, TOOL_INPUT, toolPart } from './model.js';
import type { Contender, Stage, Start } from './play.js';

const parameters = z.toJSONSchema(TOOL_INPUT);
const ALL_AT_ONCE = { steeringMode: 'all', followUpMode: 'all' } as const;

const userMessage = (content: string) => ({ role: 'user', content, timestamp: 0 }) as const;
const toolParts = (tools: Tool[] = []) =>
  tools.map(({ name, description, parameters }) => toolPart(name, description, parameters));

function partsOf(message: Message): Part[] {
  const kind = message.role === 'toolResult' ? 'result' : message.role;
  const parts: Part[] =
    typeof message.content === 'string'
      ? [{ kind, text: message.content }]
      : message.content.flatMap((block) => {
          if (block.type === 'toolCall') return callPart(block.name, block.arguments);
          return block.type === 'text' ? { kind, text: block.text } : [];
        });
  if (message.role !== 'system') return parts;
  const sections = Object.values(message.sections ?? {}).map((text): Part => ({ kind, text: text ?? '' }));
  return [...parts, ...sections, ...toolParts(message.toolsAdded)];
}

function postAnswer(stage: Stage, message: Message): void {
  for (const { kind, text } of partsOf(message)) if (kind === 'assistant') post(stage, text);
}

/** Its window is so large that pi-durable never pays for a summary. */
function provide(stage: Stage) {
  const faux = fauxProvider({ models: [{ id: 'scripted', contextWindow: 1_000_000 }] });
  // The earlier package sends the prompt and the tools beside the messages, and the later ones among them.
  async function respond(request: { systemPrompt?: string; tools?: Tool[]; messages: readonly Message[] }) {
    faux.appendResponses([respond]);
    const reply = await stage.model([
      { kind: 'system', text: request.systemPrompt ?? '' },
      ...toolParts(request.tools),
      ...request.messages.flatMap(partsOf),
    ]);
    if ('text' in reply) return fauxAssistantMessage(reply.text);
    return fauxAssistantMessage(fauxToolCall(TOOL.name, reply.input, { id: reply.id }), {
      stopReason: 'toolUse',
    });
  }
  faux.setResponses([respond]);
  return faux;
}

function core(name: string, Class: typeof Agent | typeof EarlierAgent): Contender {
  function create(stage: Stage, modes = {}) {
    const faux = provide(stage);
    const execute = async () => ({ content: [{ type: 'text', text: await stage.lookUp() }], details: {} });
    const agent = new Class({
      initialState: {
        systemPrompt: SYSTEM,
        model: faux.getModel(),
        tools: [{ ...TOOL, label: TOOL.name, parameters, execute }],
      },
      streamFn: faux.provider.streamSimple,
      ...modes,
    });
    agent.subscribe((event) => {
      if (event.type === 'message_end') postAnswer(stage, event.message);
    });
    return agent;
  }
  return {
    name,
    best: "The host holds messages until one is addressed; `steer` during a run, with `steeringMode: 'all'`",
    asItComes(stage) {
      const agent = create(stage);
      return {
        hear(heard) {
          const message = userMessage(lineOf(heard));
          return agent.state.isStreaming ? agent.followUp(message) : agent.prompt(message);
        },
      };
    },
    atItsBest(stage) {
      const agent = create(stage, ALL_AT_ONCE);
      // Steering with an ambient message would cost a request whenever it came during the last one of a run.
      const backlog = new Backlog();
      return {
        hear(heard) {
          backlog.add(heard);
          if (!backlog.addressed) return;
          const message = userMessage(backlog.take().join());
          return agent.state.isStreaming ? agent.steer(message) : agent.prompt(message);
        },
      };
    },
  };
}

const durable =
  (best: boolean): Start =>
  async (stage) => {
    const faux = provide(stage);
    const models = createModels();
    models.setProvider(faux.provider);
    const execute = async () => ({ output: [{ type: 'text', text: await stage.lookUp() } as const] });
    const registry = createRegistry();
    registry.install(
      defineExtension({
        name: 'support',
        sections: [section('preamble', () => SYSTEM, { tag: false })],
        tools: [defineTool({ ...TOOL, parameters, execute })],
      }),
    );
    const harness = await Harness.open(
      new MemoryStorage(),
      {
        models,
        registry,
        settings: best ? ALL_AT_ONCE : {},
        now: () => stage.clock.now(),
        setTimer: (run, ms) => stage.clock.after(ms, run),
      },
      context,
    );
    const { provider, id: modelId } = faux.getModel();
    const root = await harness.root(context, { agent: { model: { provider, modelId } } });
    // Inputs that shared a run share its answer.
    const posted = new Set<unknown>();
    return {
      async hear(heard) {
        const content = lineOf(heard);
        if (best && !heard.addressed)
          return root.submit(
            { type: 'write', entry: { kind: 'chat.line', model: [userMessage(content)] } },
            context,
          );
        const submission = await root.submit(
          { type: 'input', content, ...(best && { whenBusy: 'steer' }) },
          context,
        );
        const settled = await submission.wait(context);
        if (settled.status !== 'done' || settled.type !== 'input' || posted.has(settled.answer)) return;
        posted.add(settled.answer);
        const answer = await root.commit((tx) => tx.entry(AssistantEntry, settled.answer), context);
        for (const message of answer?.model ?? []) postAnswer(stage, message);
      },
      stop: () => harness.close(context),
    };
  };

export const earlierPiCore = core('@mariozechner/pi-agent-core', EarlierAgent);
export const piCore = core('@earendil-works/pi-agent-core', Agent);
export const piDurable: Contender = {
  name: '@earendil-works/pi-durable',
  best: "An ambient message is a `write`; an addressed one has `whenBusy: 'steer'`; both queue modes are `'all'`",
  asItComes: durable(false),
  atItsBest: durable(true),
};
