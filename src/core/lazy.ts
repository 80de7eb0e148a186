import { createRequire } from 'node:module';

const require = createRequire(import.meta.url);

/** A package that many hosts never need, loaded on first use by code that cannot wait. */
export function lazy<Package>(name: string): () => Package {
  let loaded: Package | undefined;
  return () => (loaded ??= require(name) as Package);
}
