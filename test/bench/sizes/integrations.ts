import assert from 'node:assert/strict';
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-base';
import { tool as sdkTool } from 'ai';
import { chatResponse } from 'earshot/ai-sdk';
import { traceFramework } from 'earshot/otel';
import { z } from 'zod';
import { type Case, prose, range, replying } from './rig.js';
import { calling } from './tools.js';

export const integrations: Case[] = [
  {
    name: 'Traced turns with a call',
    unit: 'turns',
    usual: 20,
    async prepare(size, rig) {
      const get = sdkTool({ inputSchema: z.object({}), execute: () => 'Done.' });
      const framework = await rig.start({ membrane: calling(1), tools: { get } });
      const exporter = new InMemorySpanExporter();
      const tracerProvider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
      traceFramework(framework, { tracerProvider });
      return async () => {
        for (const n of range(size)) await framework.ask('helper', 'Look.', { conversation: `c${n}` });
        assert.equal(exporter.getFinishedSpans().length, size * 4);
      };
    },
  },
  {
    name: 'Start and a turn, with an AI SDK ToolSet',
    unit: 'tools',
    usual: 50,
    async prepare(size, rig) {
      const one = () =>
        sdkTool({
          description: prose(100),
          inputSchema: z.object({ id: z.string().optional(), limit: z.int().min(1).optional() }),
          execute: () => 'Done.',
        });
      const tools = Object.fromEntries(range(size).map((n) => [`tool_${n}`, one()]));
      return async () => {
        const membrane = calling(1, `tool_${size - 1}`);
        const framework = await rig.start({ membrane, tools, agent: { contextTokens: 1_000_000 } });
        assert.equal((await framework.ask('helper', 'Look.')).text, '1 worked.');
      };
    },
  },
  {
    name: 'A reply as a response for useChat',
    unit: 'characters',
    usual: 8000,
    async prepare(size, rig) {
      const text = prose(size);
      const framework = await rig.start({ membrane: replying(text) });
      return async () => {
        const body = await chatResponse(framework.stream('helper', 'Tell me all.'), { live: true }).text();
        const deltas = body.matchAll(/"delta":(".*")\}/g).map(([, json = '']) => JSON.parse(json));
        assert([...deltas].join('') === text, 'the reply was changed');
      };
    },
  },
];
