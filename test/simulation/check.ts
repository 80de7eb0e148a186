import * as words from './check-words.js';
import * as writes from './check-writes.js';
import { type History, historyOf } from './history.js';
import type { Logged } from './log.js';

/** Each invariant, with what looks for its violations. */
const INVARIANTS = {
  'nothing is lost': [writes.lostMessages, words.lostProse, writes.lostReminders],
  'nothing is placed twice': [writes.placedTwice],
  'every waking message gets a turn or an answer': [writes.unservedMessages, writes.answersWithoutReading],
  'no turn starts for a done write': [
    writes.turnsForDoneMessages,
    writes.turnsForHeardReminders,
    writes.asksAnsweredTwice,
  ],
  'nothing is repeated': [words.repeats],
  'nothing is misdirected': [words.misdirectedWords, writes.misplacedWrites, words.misleadingRequests],
  'private text stays private': [words.leaks],
  'every request is valid': [invalidRequests],
  'every request extends the one before': [unannouncedBreaks],
  'it comes to rest': [({ all }: History) => all('restless').map(({ what }) => what)],
  'nothing fails but what was made to': [({ all }: History) => all('error').map(({ what }) => what)],
};

export type Invariant = keyof typeof INVARIANTS;

export function check(plan, log: readonly Logged[]): { invariant: Invariant; what: string }[] {
  const history = historyOf(plan, log);
  return Object.entries(INVARIANTS).flatMap(([invariant, finders]) =>
    [...new Set(finders.flatMap((find) => [...find(history)]))].map((what) => ({ invariant, what })),
  );
}

function* invalidRequests({ requests }: History) {
  for (const { n, problems, turn } of requests) {
    for (const problem of problems) yield `request ${n}: ${problem}`;
    if (!turn || turn.endedAt < n) yield `request ${n} belongs to no turn`;
  }
}

function* unannouncedBreaks({ requests, all, sameBranch }: History) {
  for (const { n, chat, head, messages, previous, moved } of requests) {
    if (!previous) continue;
    if (head !== previous.head) yield `request ${n} has another system prompt or other tools`;
    const same = ({ role, blocks }, index) =>
      role === messages[index]?.role && blocks.join() === messages[index].blocks.join();
    if (previous.messages.every(same)) continue;
    const since = (is) => all(is).filter((entry) => previous.n < entry.n && entry.n < n);
    if (since('break').some((entry) => entry.chat === chat)) continue;
    // An event is lost with the confirmation of its commit. The break must still have a cause.
    const repaired = since('response').some((entry) => entry.chat === chat && entry.kind === 'too-long');
    const caused = moved || repaired || !sameBranch(chat, previous.n, n);
    if (!caused || !since('fault').some(({ unconfirmed }) => unconfirmed))
      yield `request ${n} does not begin with request ${previous.n}, and no event says why`;
  }
}
