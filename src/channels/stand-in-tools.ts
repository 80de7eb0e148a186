import { z } from 'zod';
import { messageOf } from '../core/errors.js';
import type { Sends, Tool, ToolContext } from '../core/tool.js';
import type { ToolDescription } from './description.js';
import type { Hosted } from './hosted.js';
import { asJson, type Relay, type Target } from './relay.js';

type Context = Omit<ToolContext, 'signal'>;
type SentTo = Awaited<ReturnType<Sends<unknown>['channel']>>;

/** A call as it travels. What a schema makes of an input may be no JSON, so the tool's process parses it each time. */
interface Asked {
  name: string;
  raw: unknown;
  /** The fields that `beforePublish` has rewritten since. */
  changed: Record<string, unknown>;
}

/** A send tool has sent `text`, in the process that has its server. */
export type OnSent = (serverId: string, ctx: Context, text: string, to: Promise<SentTo>) => void;

/** On a stand-in's parsed input, and so on each copy of it: what it was made from. */
const ORIGIN = Symbol('origin');

interface Parsed {
  [field: string]: unknown;
  [ORIGIN]: { raw: unknown; fields: Record<string, unknown> };
}

/** Returns a function that makes the stand-in for a tool whose server runs in another process. */
export function standInTools(
  relay: Relay,
  onSent: OnSent,
): (serverId: string, tool: ToolDescription) => Tool {
  const allow = relay.define(
    'tool.allow',
    async (hosted, { name, ctx }: { name: string; ctx: Context }, { signal }) =>
      (await (toolOf(hosted, name).allow ?? (() => true))({ ...ctx, signal })) === true,
  );
  const parse = relay.define('tool.parse', async (hosted, { name, raw }: Omit<Asked, 'changed'>) => {
    const { data, error } = (await toolOf(hosted, name).input?.safeParseAsync(raw)) ?? { data: raw };
    const issues = error?.issues.map(({ path, message }) => ({ path, message }));
    return { issues, fields: fieldsOf(data, raw) };
  });
  const needsApproval = relay.define(
    'tool.needsApproval',
    async (hosted, asked: Asked & { ctx: Context }, { signal }) => {
      const { tool, input } = await read(hosted, asked);
      const { needsApproval: check = false } = tool;
      return (typeof check === 'function' ? await check(input, { ...asked.ctx, signal }) : check) !== false;
    },
  );
  const text = relay.define('tool.text', async (hosted, asked: Asked) => {
    const { tool, input } = await read(hosted, asked);
    return String((await tool.sends?.text(input)) ?? '');
  });
  const channel = relay.define('tool.channel', async (hosted, asked: Asked) => {
    const { tool, input } = await read(hosted, asked);
    return tool.sends?.channel(input, undefined);
  });
  // The result is a step of its own, since where a send went may become known much later.
  const run = relay.define<Asked & { ctx: Context }, SentTo, { value: unknown; sent: string }>(
    'tool.run',
    async (hosted, asked, { signal, progress }) => {
      const { tool, input } = await read(hosted, asked);
      const value = await tool.run(input, { ...asked.ctx, signal });
      const sent = await Promise.try(async () => String((await tool.sends?.text(input)) ?? '')).catch(
        () => '',
      );
      const to = Promise.try(() => tool.sends?.channel(input, value));
      to.catch(() => {});
      if (tool.sends) onSent(hosted.server.id, asked.ctx, sent, to);
      progress({ value: resultAsJson(value), sent });
      return to;
    },
    () => [],
  );

  return (serverId, { name, description, inputSchema, idempotent, ...has }) => {
    const sends = new WeakMap<Parsed, { text: string; to: Promise<SentTo> }>();
    const at = (ctx?: Context): Target => ({
      serverId,
      channelId: ctx?.locus?.serverId === serverId ? ctx.locus.channelId : undefined,
    });
    const ask = (input: Parsed): Asked => {
      const { raw, fields } = input[ORIGIN];
      const changed = Object.entries(input).filter(([field, value]) => value !== fields[field]);
      return { name, raw, changed: Object.fromEntries(changed) };
    };
    const standIn: Tool<Parsed> = {
      name,
      description,
      inputSchema,
      idempotent,
      input: z.unknown().transform(async (raw, context) => {
        const { issues = [], fields } = await parse(at(), { name, raw });
        for (const issue of issues) context.addIssue({ code: 'custom', ...issue });
        return { ...fields, [ORIGIN]: { raw, fields } };
      }),
      allow: has.hasAllow ? ({ signal, ...ctx }) => allow(at(ctx), { name, ctx }, { signal }) : undefined,
      needsApproval:
        has.needsApproval === 'depends'
          ? (input, { signal, ...ctx }) => needsApproval(at(ctx), { ...ask(input), ctx }, { signal })
          : has.needsApproval,
      sends: has.sends
        ? {
            text: (input) => sends.get(input)?.text ?? text(at(), ask(input)),
            channel: (input) => sends.get(input)?.to ?? channel(at(), ask(input)),
          }
        : undefined,
      run: (input, { signal, ...ctx }) =>
        new Promise((resolve, reject) => {
          const progress = ({ value, sent }: { value: unknown; sent: string }) => {
            sends.set(input, { text: sent, to });
            resolve(value);
          };
          const to = run(at(ctx), { ...ask(input), ctx }, { signal, progress });
          to.catch(reject);
        }),
    };
    return standIn;
  };
}

function toolOf({ tools, server }: Hosted, name: string): Tool {
  const tool = tools?.find((each) => each.name === name);
  if (!tool) throw new Error(`The server "${server.id}" no longer has this tool, so nothing was run.`);
  return tool;
}

async function read(hosted: Hosted, { name, raw, changed }: Asked): Promise<{ tool: Tool; input: unknown }> {
  const tool = toolOf(hosted, name);
  const parsed = tool.input ? await tool.input.parseAsync(raw) : raw;
  return { tool, input: Object.keys(changed).length > 0 ? { ...Object(parsed), ...changed } : parsed };
}

/** What the host's own checks are shown: the parsed input, if JSON can carry it. */
function fieldsOf(parsed: unknown, raw: unknown): Record<string, unknown> {
  try {
    return { ...Object(asJson(parsed)) };
  } catch {
    return { ...Object(raw) };
  }
}

function resultAsJson(value: unknown): unknown {
  try {
    return asJson(value);
  } catch (error) {
    throw new Error(`it ran, but its result is not JSON: ${messageOf(error)}`);
  }
}
