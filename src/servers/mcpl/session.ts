import { z } from 'zod';
import { nextTick } from '../../core/clock.js';
import { messageOf } from '../../core/errors.js';
import { abridge, quoted } from '../../core/text.js';
import { validate } from '../../core/validate.js';
import { initialize } from '../mcp/initialize.js';
import { type Handler, type RequestOptions, type Rpc, RpcError } from '../mcp/rpc.js';
import { HOST_MANIFEST } from './capabilities.js';
import { Grant } from './grant.js';
import { type Manifest, readManifest, toolsOnly } from './manifest.js';
import type { Policy } from './policy.js';
import { hint, hints } from './wire.js';

const receipt = z.object({ accepted: z.boolean(), fallback: hint(z.string()), reason: hint(z.string()) });
const experimental = hints({ mcpl: z.unknown().optional() });

const RECEIPT_MS = 15_000;
const MOST_WARNINGS = 50;

/** One connection to a server, and the grant that is in force on it. */
export class Session {
  readonly rpc: Rpc;
  readonly #report: (problem: string) => void;
  readonly #warned = new Set<string>();
  #policy: Policy;
  #grant: Grant;
  #offered: Grant | undefined;
  #dialect: 'unknown' | 'mcp' | 'mcpl' = 'unknown';
  #introduced: Promise<unknown> | undefined;
  #held: Promise<void> | undefined;
  #negotiations = 0;
  #consultations = 0;

  constructor(rpc: Rpc, policy: Policy, report: (problem: string) => void) {
    this.rpc = rpc;
    this.#report = report;
    this.#policy = policy;
    this.#grant = Grant.of(toolsOnly(false), policy);
  }

  /** Nothing, until the server has accepted a grant. */
  get grant(): Grant {
    return this.#grant;
  }

  /** The newest grant, accepted or not. Absent until the server has said what it can do. */
  get offered(): Grant | undefined {
    return this.#offered;
  }

  /** Whether a turn is waiting for this server's hook or render. */
  get consulted(): boolean {
    return this.#consultations > 0;
  }

  /** The handshake. Set the handlers first. */
  async open(): Promise<void> {
    const introduction = initialize(this.rpc, { experimental: { mcpl: HOST_MANIFEST } });
    this.#introduced = introduction.catch(() => {});
    const { capabilities } = await introduction;
    const hasTools = Boolean(capabilities.tools);
    const manifest = readManifest(experimental.parse(capabilities.experimental)?.mcpl, hasTools);
    this.#dialect = manifest ? 'mcpl' : 'mcp';
    if (!manifest)
      this.warn('it does not speak MCPL, so only its tools are used. mcpServer is for such servers');
    await this.negotiate({ manifest: manifest ?? toolsOnly(hasTools) });
  }

  /** Takes away at once what is lost, tells the server, and only on its receipt adds what is gained. */
  async negotiate({ manifest = this.#offered?.manifest, policy = this.#policy }: Terms): Promise<void> {
    this.#policy = policy;
    if (!manifest) return;
    const offer = Grant.of(manifest, policy);
    this.#offered = offer;
    // An older server waits for no grant, and may not read one until its own first request is answered.
    this.#grant = manifest.legacy ? offer : this.#grant.until(offer);
    for (const shortfall of offer.shortfalls) this.warn(shortfall);
    if (this.#dialect === 'mcp') return;
    if (!manifest.legacy) return this.#offer(offer);
    this.#offer(offer).catch(() => this.rpc.notify('featureSets/update', offer.update));
  }

  /** As `Rpc.on`. The host hears of what was refused, since a server seldom tells anyone. */
  on(method: string, handler: Handler): void {
    const refused = (error: unknown): never => {
      if (error instanceof RpcError)
        this.warn(`its ${method} was refused: ${error.message} ${JSON.stringify(error.data ?? {})}`);
      throw error;
    };
    this.rpc.on(method, (params, received) => {
      const handle = async () => handler(params, received);
      return (this.#hold()?.then(handle) ?? handle()).catch(refused);
    });
  }

  /** A request that a turn waits for. */
  consult(method: string, params: object, options: RequestOptions): Promise<unknown> {
    this.#consultations++;
    return this.rpc.request(method, params, options).finally(() => this.#consultations--);
  }

  /** Tells the host, once for each problem. */
  warn(problem: string, cause?: unknown): void {
    const text = abridge(cause === undefined ? problem : `${problem}: ${messageOf(cause)}`, 1000);
    if (this.rpc.ended.reason || this.#warned.has(text) || this.#warned.size >= MOST_WARNINGS) return;
    this.#warned.add(text);
    this.#report(text);
  }

  async #offer(offer: Grant): Promise<void> {
    this.#negotiations++;
    const answer = await this.rpc
      .request('featureSets/update', offer.update, { timeoutMs: RECEIPT_MS })
      .finally(() => this.#negotiations--);
    const { accepted, fallback, reason } = validate(
      receipt,
      answer,
      'server-failed',
      'its receipt is malformed',
    );
    if (this.#offered !== offer) return;
    this.#grant = accepted ? offer : offer.only('tools');
    if (accepted) return;
    const refusal = `it refused its grant, saying ${quoted(reason ?? '', 300)}`;
    if (fallback === 'mcp-only') this.warn(`${refusal}. Only its tools are used`);
    else void this.rpc.close(new Error(refusal));
  }

  /**
   * A message may be read in one chunk with the answer that entitles it, and so before that answer is acted on.
   * It waits for the event loop to go round, and so does everything behind it.
   */
  #hold(): Promise<void> | undefined {
    if (this.#dialect === 'unknown' || this.#negotiations > 0) {
      this.#held ??= Promise.resolve(this.#introduced)
        .then(nextTick)
        .then(() => {
          this.#held = undefined;
        });
    }
    return this.#held;
  }
}

interface Terms {
  manifest?: Manifest | undefined;
  policy?: Policy;
}
