import type { ContextRequest, Gathered } from '../../core/context-source.js';
import { anyGlob } from '../../core/glob.js';
import type { ChannelPort } from '../../core/server.js';
import { abridge, quoted } from '../../core/text.js';
import { Connection } from '../mcp/connection.js';
import type { Rpc } from '../mcp/rpc.js';
import { Binding } from './binding.js';
import { Budget } from './budget.js';
import { Channels } from './channels.js';
import { Directory } from './directory.js';
import { Grant, type Impact } from './grant.js';
import { GrantedTools } from './granted-tools.js';
import { beforeInference, mayBeAsked } from './hook.js';
import { type Intake, serveIncoming } from './incoming.js';
import { serveInference } from './inference.js';
import type { Link } from './link.js';
import type { Manifest } from './manifest.js';
import { followManifest } from './manifest-changes.js';
import type { McplServerOptions } from './options.js';
import type { Policy } from './policy.js';
import { Publisher } from './publish.js';
import { servePushes } from './push.js';
import { Renders } from './render.js';
import { Session } from './session.js';
import { Turns } from './turns.js';

/** Wires the parts that serve one server, from one start of the framework to its stop. */
export class Host implements Link {
  readonly publisher: Publisher;
  readonly renders: Renders;
  readonly #port: ChannelPort;
  readonly #options: McplServerOptions;
  readonly #connection: Connection;
  readonly #intake: Intake;
  readonly #budget: Budget;
  readonly #turns: Turns;
  readonly #tools: GrantedTools;
  #unfollow: (() => void) | undefined;
  #policy: Policy;
  #latest: { session: Session; channels: Channels } | undefined;
  /** From an earlier connection, while the latest has none. */
  #earlier: Manifest | undefined;

  constructor(port: ChannelPort, options: McplServerOptions, policy: Policy) {
    const agent = options.inference?.agent;
    if (agent !== undefined && !port.agents.some(({ name }) => name === agent))
      throw new Error(`inference.agent is "${agent}", and there is no such agent`);
    const directory = new Directory(port, anyGlob(options.privateChannels ?? []));
    const endpoint = 'url' in options ? options.url : [options.command, options.args, options.cwd];
    this.#port = port;
    this.#options = options;
    this.#policy = policy;
    this.#intake = { port, directory, binding: new Binding(options.identity ?? endpoint) };
    this.#connection = new Connection(port, {
      ...options,
      endpoint: options,
      handshake: (rpc) => this.#greet(rpc),
    });
    this.#tools = new GrantedTools(port, this.#connection, this, directory, options);
    this.#budget = new Budget(port, options.inference?.tokensPerDay ?? 0);
    this.#turns = new Turns(port, this);
    this.#followTurns();
    this.publisher = new Publisher(this, directory, port.clock);
    this.renders = new Renders(this, this.#intake);
  }

  get policy(): Policy {
    return this.#policy;
  }

  get session(): Session | undefined {
    const session = this.#latest?.session;
    return session?.rpc.ended.reason ? undefined : session;
  }

  get offered(): Grant | undefined {
    return this.session?.offered ?? (this.#manifest && Grant.of(this.#manifest, this.#policy));
  }

  get #manifest(): Manifest | undefined {
    return this.#latest?.session.offered?.manifest ?? this.#earlier;
  }

  async start(): Promise<void> {
    await Promise.all([this.#tools.restore(), this.#intake.directory.restore()]);
    await this.#connection.start();
  }

  stop(): Promise<void> {
    this.#unfollow?.();
    return this.#connection.stop();
  }

  async setPolicy(policy: Policy): Promise<void> {
    const latest = this.session && this.#latest;
    this.#policy = policy;
    this.#followTurns();
    this.#tools.offer();
    if (!latest) return;
    await latest.session.negotiate({ policy });
    await Promise.all([this.#tools.follow(latest.session), latest.channels.discover()]);
  }

  async setOpen(channelId: string, open: boolean): Promise<void> {
    if (this.session) await this.#latest?.channels.setOpen(channelId, open);
  }

  async gatherContext(request: ContextRequest): Promise<Gathered> {
    return this.session && beforeInference(this.session, this.#turns, request, this.#options.hookMs ?? 5000);
  }

  /** Only from the first grant that needs it, since other processes send a letter for each event. */
  #followTurns(): void {
    if (this.#policy.allows('inferenceLifecycle') || mayBeAsked(this.#policy))
      this.#unfollow ??= this.#turns.follow();
  }

  async #greet(rpc: Rpc): Promise<void> {
    const port = this.#port;
    const session = new Session(rpc, this.#policy, (problem) => port.report(problem));
    const channels = new Channels(session, port, this.#intake.directory);
    serveIncoming(session, this.#intake);
    servePushes(session, this.#intake);
    serveInference(session, port, this.#budget, this.#options.inference);
    followManifest(session, port.clock, this.#options.onManifestChange ?? ((impacts) => this.#tell(impacts)));
    this.#earlier = this.#manifest;
    this.#latest = { session, channels };
    await session.open();
    await Promise.all([this.#tools.follow(session), channels.discover()]);
    this.publisher.reached();
  }

  #tell(impacts: Impact[]): void {
    const lines = impacts.map(
      ({ impact, name, disposition }) => `${impact} ${quoted(name)} (${disposition})`,
    );
    this.#port.report(abridge(`its manifest changed: ${lines.join(', ')}`, 2000));
  }
}
