import type { AgentFramework } from '../../framework.js';
import type { Focus, Snapshot } from './protocol.js';

const CONVERSATIONS_PER_PAGE = 20;
const APPROVALS_SHOWN = 50;

export async function snapshotOf(
  { inspect, approvals }: AgentFramework,
  { agent: given, listAfter, ...page }: Focus,
): Promise<Snapshot> {
  const agents = await inspect.agents();
  const agent = given ?? agents[0]?.name ?? '';
  const [list, status, timeline, waiting] = await Promise.all([
    inspect.conversations(agent, { after: listAfter, limit: CONVERSATIONS_PER_PAGE }),
    inspect.conversation(agent, { conversation: page.conversation }),
    inspect.timeline(agent, page),
    approvals.list(),
  ]);
  const items = waiting.slice(0, APPROVALS_SHOWN).map(({ context: _, ...approval }) => approval);
  return { agents, list, status, timeline, approvals: { items, total: waiting.length } };
}
