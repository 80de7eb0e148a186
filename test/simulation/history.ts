import { type Logged, tokensIn } from './log.js';
import { AGENTS } from './plan.js';

/** A message that was cut to fit is still known by its author's name. */
function tokensOf(text: string): string[] {
  const tokens = tokensIn(text);
  const name = tokens.length === 0 && /^\[[^\]]+\] "(m\d+)" \(id/.exec(text)?.[1];
  return name ? [`<${name}>`] : tokens;
}

/** The log, sorted into turns, requests and words. */
export function historyOf(plan, log: readonly Logged[]) {
  const byKind = new Map();
  const turns = new Map();
  const requests = new Map();
  const current = new Map();
  const latest = new Map();
  /** Each time that the model meant some words to go somewhere. */
  const words = [];
  const configOf = (chat) => plan.agents[AGENTS.indexOf(chat.split(' ')[0])];

  for (const entry of log) {
    const { is, chat, n } = entry;
    if (!byKind.has(is)) byKind.set(is, []);
    byKind.get(is).push(entry);
    if (is === 'turn') {
      if (!turns.has(entry.turn)) turns.set(entry.turn, { ...entry, requests: [] });
      current.set(chat, turns.get(entry.turn));
    } else if (is === 'ended' && turns.has(entry.turn)) {
      Object.assign(turns.get(entry.turn), { outcome: entry.outcome, endedAt: n });
    } else if (is === 'request') {
      const heard = entry.messages.filter(({ role }) => role === 'user').flatMap(({ blocks }) => blocks);
      const turn = current.get(chat);
      const request = {
        ...entry,
        agent: chat.split(' ')[0],
        turn,
        previous: latest.get(chat),
        heard,
        moved: /^\[(earlier history|summary)/.test(heard[0]),
        carries: heard.flatMap(tokensOf),
      };
      turn?.requests.push(request);
      requests.set(n, request);
      latest.set(chat, request);
    } else if (is === 'response') {
      const request = requests.get(entry.request);
      request.response = entry;
      for (const word of entry.words)
        words.push({ ...word, request, place: word.to === 'locus' ? request.turn?.place : word.to });
    } else if (is === 'stored') latest.get(chat).storedAt = n;
  }

  const all = (is) => byKind.get(is) ?? [];
  const history = {
    plan,
    all,
    configOf,
    words,
    agents: AGENTS.slice(0, plan.agents.length),
    turns: [...turns.values()],
    requests: [...requests.values()],
    restAt: all('rest')[0].n,
    messages: all('sent').map((sent) => ({
      ...sent,
      receipt: all('receipt').find(({ token, accepted }) => token === sent.token && accepted),
      next: all('sent').find(({ replaces }) => replaces === sent.token),
    })),

    /** An agent's requests that carried a token. */
    carrying: (agent, token) =>
      history.requests.filter((each) => each.agent === agent && each.carries.includes(token)),

    /** Whether an agent was told that chatter did not fit. */
    leftOut: (agent) =>
      history.requests.some(
        ({ agent: whose, heard, previous, moved }) =>
          whose === agent &&
          (heard.join().includes('[left out]') || (moved && previous?.response?.kind === 'too-long')),
      ),

    /** Whether the host undid a turn that had placed its messages, but had broken off before it showed them. */
    undoneUnshown: (agent, since) =>
      history.turns.some(
        (turn) =>
          turn.chat.startsWith(agent) &&
          !(turn.endedAt < since) &&
          !['spoke', 'silent', 'refused'].includes(turn.outcome) &&
          history.branched(turn.chat, turn.n, Infinity, ['undo', 'switch']),
      ),

    /** Whether the host ended a turn, which spends its wakes even if it had not come to a request. */
    aborted: ({ chat, outcome = 'aborted', endedAt }) =>
      outcome === 'aborted' && all('aborting').some((abort) => abort.chat === chat && !(abort.n > endedAt)),

    /** The request that words are credited with having read. */
    readingOf: ({ request, by }) =>
      by === 'prose' && configOf(request.chat).proseDelivery === 'turn-end'
        ? request.turn.requests.find(({ response }) => response?.finished)
        : request,

    /** Whether the host may have changed a conversation's branch, in one of these ways, between two entries. */
    branched: (chat, from, to, ways = ['fork', 'undo', 'switch']) =>
      all('branching').some((start) => {
        if (start.chat !== chat || start.n > to || !ways.includes(start.how)) return false;
        const ends = all('branched').filter((end) => end.chat === chat && end.n < from);
        const starts = all('branching').filter((other) => other.chat === chat && other.n < from);
        return start.n > from || ends.length < starts.length;
      }),

    /** Whether neither the host nor a refusal by the provider can have led to another branch between two entries. */
    sameBranch: (chat, from, to) =>
      !history.branched(chat, from, to) &&
      !all('response').some(
        (each) => each.chat === chat && each.kind === 'refuse' && from < each.n && each.n < to,
      ),
  };
  return history;
}

export type History = ReturnType<typeof historyOf>;
