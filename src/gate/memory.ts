/** Where a gate keeps what it counts. Values are JSON, and setting `undefined` deletes. */
export interface GateMemory {
  all(agentName: string): ReadonlyMap<string, unknown>;
  set(agentName: string, key: string, value: unknown): void;
}

/** The memory of a gate that stands alone. */
export function volatileMemory(): GateMemory {
  const agents = new Map<string, Map<string, unknown>>();
  const all = (agentName: string) => agents.getOrInsertComputed(agentName, () => new Map());
  return {
    all,
    set(agentName, key, value) {
      if (value === undefined) all(agentName).delete(key);
      else all(agentName).set(key, value);
    },
  };
}
