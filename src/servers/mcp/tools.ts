import { createHash } from 'node:crypto';
import { z } from 'zod';
import { type ContentBlock, textBlock, textOf } from '../../core/blocks.js';
import { failure } from '../../core/errors.js';
import type { ChannelPort } from '../../core/server.js';
import { abridge, isBlank, quoted } from '../../core/text.js';
import { PORTABLE_NAME, type Sends, type Tool } from '../../core/tool.js';
import { describeIssues, validate } from '../../core/validate.js';
import { pause } from '../pause.js';
import type { Connection } from './connection.js';
import { blockOf } from './content.js';
import { type Rpc, RpcError } from './rpc.js';

const listedTool = z.looseObject({
  name: z.string().min(1),
  description: z.string().nullish(),
  inputSchema: z.looseObject({ type: z.literal('object') }),
  annotations: z.looseObject({}).nullish(),
  execution: z.looseObject({}).nullish(),
});
const page = z.object({ tools: z.array(z.unknown()), nextCursor: z.string().nullish() });
const callResult = z.looseObject({
  content: z.array(z.unknown()).nullish(),
  structuredContent: z.unknown().optional(),
  isError: z.boolean().nullish(),
});
const toolInput = z.record(z.string(), z.unknown());

/** A tool as its server lists it, with any other fields that it has. */
export type ListedTool = z.infer<typeof listedTool>;
export type ToolInput = z.infer<typeof toolInput>;

export interface ToolChoices {
  /** Which tools the agent gets, by the server's own names. All by default. */
  tools?: readonly string[] | ((tool: ListedTool) => boolean);
  /** Which calls are run again when a restart cuts them: those named, or with `'hinted'` those that the server calls safe. */
  idempotent?: readonly string[] | 'hinted';
}

/** To spread into a schema of options. */
export const choiceFields = {
  tools: z
    .union([
      z.array(z.string()),
      z.custom<(tool: ListedTool) => boolean>((pick) => typeof pick === 'function'),
    ])
    .optional(),
  idempotent: z.union([z.array(z.string()), z.literal('hinted')]).optional(),
};

export interface ServerToolsOptions extends ToolChoices {
  id: string;
  /** Makes a tool a send tool. Its `channel` gets the server's own result of `tools/call`. */
  sends?(tool: ListedTool): Sends<ToolInput> | undefined;
}

const STATE_KEY = 'mcp tools';
const MOST = { pages: 1000, tools: 5000, chars: 8 * 1024 * 1024 };
/** Listings in a row, past which a server that keeps announcing changes is asked once a second. */
const EAGER_LISTINGS = 3;

/**
 * A server's tools, as the agent's. The list changes only when the server gives another, never through an outage.
 *
 *     const connection = new Connection(port, {
 *       id,
 *       endpoint,
 *       handshake: async (rpc) => tools.follow(rpc, (await initialize(rpc)).capabilities),
 *     });
 *     const tools = new ServerTools(port, connection, { id });
 *     await tools.restore();
 *     await connection.start();
 */
export class ServerTools {
  readonly #port: ChannelPort;
  readonly #connection: Pick<Connection, 'request'>;
  readonly #options: ServerToolsOptions;
  #listed: ListedTool[] = [];
  /** The JSON of the last list taken, to tell a change from a repeat. */
  #json: string | undefined;

  constructor(port: ChannelPort, connection: Pick<Connection, 'request'>, options: ServerToolsOptions) {
    this.#port = port;
    this.#connection = connection;
    this.#options = options;
  }

  /** Offers the list of the last run, so that a server which is down at the start changes no request. */
  async restore(): Promise<void> {
    const stored = z.array(listedTool).safeParse(await this.#port.state.get(STATE_KEY));
    if (!stored.success) return;
    this.#listed = stored.data;
    this.offer();
  }

  /** Lists a new session's tools, and again whenever it says that they changed. Rejects if the first listing fails. */
  async follow(rpc: Rpc, capabilities: Record<string, unknown>): Promise<void> {
    if (!capabilities.tools) return this.#take([]);
    let stale = false;
    let listing = true;
    const catchUp = async () => {
      listing = true;
      for (let count = 1; stale && !rpc.ended.reason; count++) {
        if (count > EAGER_LISTINGS) await pause(this.#port.clock, 1000, rpc.ended.signal);
        stale = false;
        await this.refresh(rpc).catch((cause) => {
          if (!rpc.ended.reason)
            this.#report('keeps its earlier tools, since it could not list the new', cause);
        });
      }
      listing = false;
    };
    rpc.on('notifications/tools/list_changed', () => {
      stale = true;
      if (!listing) void catchUp();
    });
    await this.refresh(rpc);
    // Many servers add tools just after the handshake, and the first turn should have those.
    if (stale) {
      stale = false;
      await this.refresh(rpc);
    }
    void catchUp();
  }

  /** Lists the tools now. */
  async refresh(rpc: Rpc): Promise<void> {
    await this.#take(await listAll(rpc));
  }

  /** Hands the list to the runtime. Call it again when `tools` or `sends` would now answer differently. */
  offer(): void {
    const { tools: pick } = this.#options;
    const picked = this.#listed.filter((tool) =>
      typeof pick === 'function' ? pick(tool) : (pick?.includes(tool.name) ?? true),
    );
    this.#port.setTools(picked.map((tool) => this.#toolOf(tool)));
  }

  async #take(entries: unknown[]): Promise<void> {
    const json = JSON.stringify(entries);
    if (json === this.#json) return;
    const byName = new Map<string, ListedTool>();
    const faults: string[] = [];
    for (const [index, entry] of entries.entries()) {
      const { data, error } = listedTool.safeParse(entry);
      if (error) faults.push(`tool ${index + 1} is malformed (${describeIssues(error)})`);
      else if (byName.has(data.name)) faults.push(`${quoted(data.name)} is listed twice`);
      // Such a tool refuses a plain call.
      else if (data.execution?.taskSupport !== 'required') byName.set(data.name, data);
    }
    const { tools: pick } = this.#options;
    for (const name of typeof pick === 'object' ? pick : [])
      if (!byName.has(name)) faults.push(`it has no tool ${quoted(name)}`);
    if (faults.length > 0) this.#report('has tools that were left out', abridge(faults.join('; '), 1000));
    this.#listed = [...byName.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
    this.offer();
    await this.#port.state.set(STATE_KEY, this.#listed);
    this.#json = json;
  }

  #toolOf(listed: ListedTool): Tool<ToolInput> {
    const { id, idempotent } = this.#options;
    const { name, annotations } = listed;
    const sends = this.#options.sends?.(listed);
    const results = new WeakMap<object, unknown>();
    return {
      name: toolName(id, name),
      ...portable(listed),
      input: toolInput,
      idempotent:
        idempotent === 'hinted'
          ? annotations?.idempotentHint === true || annotations?.readOnlyHint === true
          : (idempotent?.includes(name) ?? false),
      sends: sends && {
        text: (input) => sends.text(input),
        channel: (input, blocks) =>
          sends.channel(input, Array.isArray(blocks) ? results.get(blocks) : undefined),
      },
      run: async (input, { signal }) => {
        const result = await this.#connection
          .request('tools/call', { name, arguments: input }, { signal, timeoutMs: Infinity })
          .catch((error) => {
            throw error instanceof RpcError ? new Error(`${error.message} (error ${error.code})`) : error;
          });
        const blocks = blocksOf(result);
        results.set(blocks, result);
        return blocks;
      },
    };
  }

  #report(what: string, cause: unknown): void {
    this.#port.report(failure('server-failed', `it ${what}`, cause));
  }
}

/**
 * `id__name`, where that is portable and splits one way only. Any other pair gets a name with a hash and no `__`,
 * so a name depends on no other tool and on no other server.
 */
export function toolName(id: string, name: string): string {
  const plain = `${id}__${name}`;
  if (PORTABLE_NAME.test(plain) && plain.indexOf('__') === id.length) return plain;
  const hash = createHash('sha256')
    .update(JSON.stringify([id, name]))
    .digest('hex')
    .slice(0, 10);
  const words = `${id.slice(0, 20)}_${name}`.replace(/^(?=[\d-])/, '_').slice(0, 53);
  return `${words}_${hash}`.replace(/[^a-zA-Z\d-]+/g, '_');
}

/** Providers refuse a whole request over one schema with no `properties`, or with a combinator at its top. */
function portable({ name, description, inputSchema }: ListedTool) {
  const { $schema: _, anyOf, oneOf, allOf, not, properties = {}, ...rest } = inputSchema;
  const rules = JSON.stringify({ anyOf, oneOf, allOf, not });
  const note = rules === '{}' ? '' : `\nThe input must also match this JSON Schema: ${rules}`;
  return { description: (description || name) + note, inputSchema: { ...rest, properties } };
}

async function listAll(rpc: Rpc): Promise<unknown[]> {
  let tools: unknown[] = [];
  let chars = 0;
  let cursor: string | undefined;
  for (let pages = 0; pages < MOST.pages; pages++) {
    const answer = await rpc.request('tools/list', cursor ? { cursor } : {});
    const next = validate(page, answer, 'server-failed', 'its list of tools is malformed');
    tools = tools.concat(next.tools);
    chars += JSON.stringify(next.tools).length;
    if (tools.length > MOST.tools || chars > MOST.chars) break;
    if (!next.nextCursor) return tools;
    cursor = next.nextCursor;
  }
  throw new Error(`its list of tools is longer than ${MOST.tools} tools, ${MOST.pages} pages or 8 MiB`);
}

/** What the model reads of a result. Throws the text of one that is an error. */
function blocksOf(answer: unknown): ContentBlock[] {
  const refusal = 'The server answered, but its result is malformed';
  const { content, structuredContent, isError } = validate(callResult, answer, 'server-failed', refusal);
  const blocks = (content ?? [])
    .map(blockOf)
    .filter((block) => block.type !== 'text' || !isBlank(block.text));
  if (structuredContent != null && !blocks.some((block) => block.type === 'text'))
    blocks.push(textBlock(JSON.stringify(structuredContent)));
  if (isError) throw new Error(textOf(blocks) || 'The server gave no reason.');
  return blocks.length > 0 ? blocks : [textBlock('Done, with no output.')];
}
