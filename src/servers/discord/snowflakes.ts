const EPOCH = 1_420_070_400_000;

/** The lowest id that Discord can give at `time`. Ids sort by time, so it serves as a cursor. */
export const idAt = (time: number): bigint => BigInt(Math.max(0, Math.floor(time) - EPOCH)) << 22n;

export const timeOf = (id: string): number => Number(BigInt(id) >> 22n) + EPOCH;

export const later = (a: bigint, b: bigint): bigint => (a > b ? a : b);
