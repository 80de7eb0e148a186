import type { Agent } from '../agent/agent.js';
import type { Directory } from '../agent/directory.js';

/** An agent in one conversation. Positions count the rows of its timeline from 1. */
export interface AgentView {
  readonly name: string;
  readonly conversation: string;
  /** The last row handed to a request. */
  getConsumedWatermark(): number;
  /** The last row carried by a request that came back. */
  getAnsweredWatermark(): number;
  /** Whether something delivered to that destination was written after reading the row at `position`. */
  publishedAfterReading(destinationKey: string, position: number): boolean;
}

export async function viewOf(directory: Directory, agent: Agent, key: string): Promise<AgentView> {
  const watched = await directory.watch(agent, key);
  return {
    name: agent.name,
    conversation: key,
    getConsumedWatermark: () => watched.watermarks.consumed,
    getAnsweredWatermark: () => watched.watermarks.answered,
    publishedAfterReading: (destinationKey, position) =>
      watched.watermarks.publishedAfterReading(destinationKey, position),
  };
}
