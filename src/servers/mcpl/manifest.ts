import { z } from 'zod';
import { CAPABILITIES, type Capability, isCapability } from './capabilities.js';

/** What a server says that it can do. It is an input to the grant, and never one itself. */
export interface Manifest {
  /** From before 0.5, when there was no policy exchange and `uses` was only descriptive. */
  legacy: boolean;
  advertised: ReadonlySet<Capability>;
  /** What each feature set uses, or `undefined` where its declaration is invalid. */
  featureSets: ReadonlyMap<string, readonly Capability[] | undefined>;
}

const object = z.record(z.string(), z.unknown());

const MOST_FEATURE_SETS = 1000;

/** Gives nothing for what is no manifest at all. A faulty member costs only what it would have declared. */
export function readManifest(raw: unknown, hasTools: boolean): Manifest | undefined {
  const manifest = object.safeParse(raw).data;
  if (typeof manifest?.version !== 'string') return undefined;
  const legacy = /^0\.[0-4](?!\d)/.test(manifest.version);
  const root = { ...manifest, tools: hasTools };
  const advertised = new Set(CAPABILITIES.filter((path) => advertises(root, path.split('.'))));
  // Before 0.5, any server with channels could send their messages, and nothing named that.
  if (legacy && advertised.has('channels.register')) advertised.add('channels.incoming');
  const featureSets = declarations(manifest.featureSets)
    .slice(0, MOST_FEATURE_SETS)
    .map(([name, declaration]) => [name, usesOf(declaration, legacy)] as const);
  return { legacy, advertised, featureSets: new Map(featureSets) };
}

/** A server that speaks plain MCP. */
export const toolsOnly = (hasTools: boolean): Manifest => ({
  legacy: true,
  advertised: new Set<Capability>(hasTools ? ['tools'] : []),
  featureSets: new Map(),
});

/** `true` stands for everything beneath it. Only `inferenceRequest` is both a capability and a parent. */
function advertises(node: unknown, [step, ...rest]: string[], parent?: string): boolean {
  if (node === true) return true;
  const children = object.safeParse(node).data;
  if (!children) return false;
  return step === undefined ? parent === 'inferenceRequest' : advertises(children[step], rest, step);
}

/** The specification keys them by name. Real servers also send a list whose entries have one. */
function declarations(featureSets: unknown): [string, unknown][] {
  if (!Array.isArray(featureSets)) return Object.entries(object.safeParse(featureSets).data ?? {});
  return featureSets.flatMap((entry) => (typeof entry?.name === 'string' ? [[entry.name, entry]] : []));
}

function usesOf(declaration: unknown, legacy: boolean): Capability[] | undefined {
  const uses = object.safeParse(declaration).data?.uses;
  const listed: unknown[] = Array.isArray(uses) ? uses : [];
  const known = listed.filter(isCapability);
  return legacy || (known.length > 0 && known.length === listed.length) ? [...new Set(known)] : undefined;
}
