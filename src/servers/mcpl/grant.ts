import { quoted } from '../../core/text.js';
import type { RpcError } from '../mcp/rpc.js';
import type { Capability } from './capabilities.js';
import { capabilityDenied, featureSetDisabled, unknownFeatureSet } from './errors.js';
import type { Manifest } from './manifest.js';
import type { Policy } from './policy.js';

/** What one connection may do: what its server advertises and the host's policy allows. */
export class Grant {
  private constructor(
    readonly manifest: Manifest,
    readonly capabilities: ReadonlySet<Capability>,
    /** The feature sets that are on. */
    readonly enabled: ReadonlySet<string>,
    private readonly policies: readonly Policy[],
  ) {}

  static of(manifest: Manifest, policy: Policy): Grant {
    const capabilities = new Set([...manifest.advertised].filter((each) => policy.allows(each)));
    const enabled = [...manifest.featureSets]
      .filter(([name, uses]) => policy.selects(name) && uses?.every((each) => capabilities.has(each)))
      .map(([name]) => name);
    return new Grant(manifest, capabilities, new Set(enabled), [policy]);
  }

  /** What both allow. It is in force until the server has accepted `next`, so a loss is at once and a gain waits. */
  until(next: Grant): Grant {
    return new Grant(
      next.manifest,
      new Set([...next.capabilities].filter((each) => this.capabilities.has(each))),
      new Set([...next.enabled].filter((each) => this.enabled.has(each))),
      [...new Set([...this.policies, ...next.policies])],
    );
  }

  /** The same with nothing but these capabilities, and no feature set. */
  only(...kept: Capability[]): Grant {
    const capabilities = new Set(kept.filter((each) => this.capabilities.has(each)));
    return new Grant(this.manifest, capabilities, new Set(), this.policies);
  }

  has(capability: Capability, channelId?: string): boolean {
    return (
      this.capabilities.has(capability) &&
      this.policies.every((policy) => policy.allows(capability, channelId))
    );
  }

  require(capability: Capability): void {
    if (!this.has(capability)) throw capabilityDenied(capability);
  }

  /** Why a feature set may not use a capability, as the error for its server. */
  refusal(featureSet: string, capability: Capability): RpcError | undefined {
    const { featureSets, legacy } = this.manifest;
    if (!this.has(capability)) return capabilityDenied(capability);
    if (!featureSets.has(featureSet)) return unknownFeatureSet(featureSet);
    const uses = featureSets.get(featureSet);
    if (!this.enabled.has(featureSet))
      return featureSetDisabled(featureSet, uses ? undefined : 'invalid_uses');
    if (legacy || uses?.includes(capability)) return undefined;
    return capabilityDenied(
      capability,
      `the feature set ${quoted(featureSet)} does not declare it in "uses"`,
    );
  }

  /** The parameters of `featureSets/update`. */
  get update() {
    const { advertised, featureSets } = this.manifest;
    return {
      effectiveCapabilities: [...this.capabilities],
      deniedCapabilities: [...advertised.difference(this.capabilities)],
      enabled: [...this.enabled],
      disabled: [...featureSets.keys()].filter((name) => !this.enabled.has(name)),
    };
  }

  /** For the host: each feature set that it did not turn off and that is off all the same, with the cure. */
  get shortfalls(): string[] {
    return [...this.manifest.featureSets]
      .filter(([name]) => !this.enabled.has(name) && this.policies.every((policy) => policy.selects(name)))
      .map(([name, uses]) => {
        const missing = uses?.filter((each) => !this.capabilities.has(each));
        const unoffered = missing?.find((each) => !this.manifest.advertised.has(each));
        const off = `its feature set ${quoted(name)} is off`;
        if (!missing) return `${off}: its "uses" is missing or names an unknown capability`;
        if (unoffered) return `${off}: it uses ${unoffered}, which the server does not advertise`;
        return `${off}: it uses ${missing.join(', ')}. Add that to grants, or name the set in featureSets.disable`;
      });
  }
}

/** One consequence of a server's changed manifest. */
export interface Impact {
  impact: 'capability-revoked' | 'capability-expansion-pending' | 'feature-degraded' | 'feature-restored';
  /** The capability or feature set. */
  name: string;
  disposition: 'applied' | 'decision-needed';
}

export function impactsOf(before: Grant, after: Grant): Impact[] {
  const applied = (impact: Impact['impact']) => (name: string) =>
    ({ impact, name, disposition: 'applied' }) satisfies Impact;
  return [
    ...before.capabilities.difference(after.capabilities).values().map(applied('capability-revoked')),
    ...after.manifest.advertised
      .difference(before.manifest.advertised)
      .values()
      .map(
        (name): Impact => ({
          impact: 'capability-expansion-pending',
          name,
          disposition: after.has(name) ? 'applied' : 'decision-needed',
        }),
      ),
    ...before.enabled.difference(after.enabled).values().map(applied('feature-degraded')),
    ...after.enabled.difference(before.enabled).values().map(applied('feature-restored')),
  ];
}
