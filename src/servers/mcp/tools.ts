import { z } from 'zod';
import { failure } from '../../core/errors.js';
import type { ChannelPort } from '../../core/server.js';
import { abridge, quoted } from '../../core/text.js';
import { describeIssues, validate } from '../../core/validate.js';
import { pause } from '../pause.js';
import type { Connection } from './connection.js';
import { type ListedTool, listedTool, type ToolSettings, toolOf } from './listed-tool.js';
import type { Rpc } from './rpc.js';

const page = z.object({ tools: z.array(z.unknown()), nextCursor: z.string().nullish() });

export interface ToolChoices extends Pick<ToolSettings, 'idempotent'> {
  /** Which tools the agent gets, by the server's own names. All by default. */
  tools?: readonly string[] | ((tool: ListedTool) => boolean);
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

export type ServerToolsOptions = ToolChoices & ToolSettings;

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
    this.#port.setTools(picked.map((tool) => toolOf(tool, this.#connection, this.#options)));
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

  #report(what: string, cause: unknown): void {
    this.#port.report(failure('server-failed', `it ${what}`, cause));
  }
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
