import {
  dynamicTool,
  jsonSchema,
  tool as sdkTool,
  type ToolApprovalConfiguration,
  type ToolSet,
  zodSchema,
} from 'ai';
import * as v from 'valibot';
import { z } from 'zod';
import { aiSdkTools, chatResponse, lastUserMessage } from '../../src/host/ai-sdk/index.js';
import { AgentFramework, type FrameworkOptions, type Module, tool } from '../../src/index.js';
import { traceFramework } from '../../src/telemetry/otel.js';

const city = z.object({ city: z.string() });
const set = {
  weather: sdkTool({
    description: ({ context }) => context.unit,
    inputSchema: city,
    contextSchema: z.object({ unit: z.string() }),
    needsApproval: async ({ city }) => city === 'Oslo',
    onInputAvailable: ({ input }) => void input.city,
    async *execute({ city }, { context }) {
      yield { city, unit: context.unit };
    },
    toModelOutput: ({ output }) => ({ type: 'text', value: output.city }),
  }),
  plain: sdkTool({ inputSchema: jsonSchema<{ n: number }>({ type: 'object' }), execute: ({ n }) => n }),
  lazy: sdkTool({ inputSchema: () => zodSchema(city), execute: ({ city }) => city }),
  dynamic: dynamicTool({ inputSchema: city, execute: (input) => input }),
};
declare const anySet: ToolSet;
declare const toolApproval: ToolApprovalConfiguration<typeof set, Record<string, unknown>>;

const mine = tool({
  name: 'mine',
  description: '',
  input: v.object({ n: v.pipe(v.string(), v.transform(Number)) }),
  jsonSchema: { type: 'object' },
  run({ n }) {
    // @ts-expect-error The schema has made it a number.
    void n.length;
    return n.toFixed();
  },
});

export const accepted: FrameworkOptions['tools'][] = [
  set,
  anySet,
  [mine, set, anySet],
  aiSdkTools(set, { toolApproval }),
  aiSdkTools(set, { toolApproval: { plain: ({ n }: { n: number }) => (n > 1 ? 'denied' : undefined) } }),
  // @ts-expect-error It has no name.
  [set.weather],
];
export const module: Module = { name: 'sky', tools: set };

const framework = await AgentFramework.create({ agents: [], tools: set });
const { id, content } = lastUserMessage({});
export const response: Response = chatResponse(framework.stream('helper', content, { id }));
traceFramework(framework);
