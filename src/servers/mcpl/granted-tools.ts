import { z } from 'zod';
import type { ChannelPort } from '../../core/server.js';
import type { Connection } from '../mcp/connection.js';
import { ServerTools, type ServerToolsOptions } from '../mcp/tools.js';
import type { Directory } from './directory.js';
import type { Link } from './link.js';
import { sendsOf } from './send-tools.js';
import type { Session } from './session.js';
import { stubOf } from './wire.js';

const withContent = z.looseObject({ content: z.array(z.unknown()) });

/** A server's tools, offered and called only under a grant of `tools`. */
export class GrantedTools {
  readonly #tools: ServerTools;
  #followed: Session | undefined;

  constructor(
    port: ChannelPort,
    connection: Connection,
    link: Link,
    directory: Directory,
    options: ServerToolsOptions,
  ) {
    const setTools: ChannelPort['setTools'] = (tools) =>
      port.setTools(link.policy.allows('tools') ? tools : []);
    const request: Connection['request'] = async (...call) => {
      if (connection.session && !link.session?.grant.has('tools'))
        throw new Error('Its server has no grant of tools, so nothing was sent.');
      const answer = await connection.request(...call);
      const { data } = withContent.safeParse(answer);
      return data ? { ...data, content: data.content.map((block) => stubOf(block) ?? block) } : answer;
    };
    const sends: ServerToolsOptions['sends'] = (tool) => sendsOf(tool, directory);
    this.#tools = new ServerTools({ ...port, setTools }, { request }, { ...options, sends });
  }

  restore(): Promise<void> {
    return this.#tools.restore();
  }

  /** Call it when the policy has changed. */
  offer(): void {
    this.#tools.offer();
  }

  /** Starts listing a connection's tools, once it may. */
  async follow(session: Session): Promise<void> {
    const tools = session.offered?.manifest.advertised.has('tools');
    if (this.#followed === session || tools === undefined || (tools && !session.grant.has('tools'))) return;
    this.#followed = session;
    await this.#tools.follow(session.rpc, { tools });
  }
}
