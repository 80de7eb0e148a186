import { type History, historyOf } from './history.js';
import { type Logged, tokensIn } from './log.js';
import { privateRoomOf } from './plan.js';

/** Each invariant yields what breaks it. */
const INVARIANTS = {
  *'nothing is lost'(history: History) {
    const { messages, agents, carrying, words, all, configOf } = history;
    for (const { n, token, receipt, next, deletes, ambient } of messages) {
      if (!receipt) yield `${token} was never accepted`;
      if (next || deletes) continue;
      for (const agent of agents) {
        if (carrying(agent, token).length > 0 || (ambient && history.leftOut(agent))) continue;
        if (!history.undoneUnshown(agent, n)) yield `${agent} never saw ${token}`;
      }
    }

    const kept = tokensIn([...all('handed'), ...all('drafts')].map(({ text }) => text).join());
    for (const { token, by, place, request } of words) {
      if (by !== 'prose' || !place || place === 'nowhere' || !request.storedAt || kept.includes(token))
        continue;
      const last = request.response.kind.startsWith('say');
      if (last || configOf(request.chat).proseDelivery !== 'final')
        yield `${token} was neither posted nor held`;
    }

    for (const { token, by, request } of words) {
      if (by !== 'schedule' || !request.storedAt || carrying(request.agent, token).length > 0) continue;
      const results = request.turn.requests
        .find(({ n }) => n > request.n)
        ?.messages.findLast(({ role }) => role === 'tool');
      if (/"isError":false/.test(results?.blocks[0])) yield `the reminder ${token} never came`;
    }
  },

  *'nothing is placed twice'({ requests, messages, agents, carrying }: History) {
    for (const { n, chat, agent, carries } of requests) {
      const writes = carries.filter((token) => !token.startsWith('<w'));
      for (const [index, token] of writes.entries()) {
        if (writes.indexOf(token) < index) yield `request ${n} has ${token} twice`;
        const [first] = carrying(agent, token);
        if (first.chat !== chat) yield `${token} is in two conversations of ${agent}`;
      }
    }
    for (const { token, receipt, replaces } of messages) {
      if (!['replaced', 'retracted'].includes(receipt?.outcome)) continue;
      if (agents.some((agent) => carrying(agent, replaces).length > 0))
        yield `${replaces} was shown, though its sender was told that ${token} took its place`;
    }
  },

  *'every waking message gets a turn or an answer'(history: History) {
    const { plan, messages, agents, carrying, restAt, requests, words, turns, all, branched } = history;
    for (const { n, token, place, ambient, replaces, next, deletes } of messages) {
      if (next || deletes || n > restAt || (ambient && plan.ambient === 'defer')) continue;
      for (const agent of agents) {
        const seen = carrying(agent, token).filter((request) => request.n < restAt);
        const heard = seen.filter(({ response }) => response?.finished);
        // What was heard stays read when it goes out of view.
        const read = requests.filter(
          (request) =>
            heard.includes(request) ||
            (request.chat === heard[0]?.chat &&
              heard[0].n < request.n &&
              request.n < restAt &&
              request.moved),
        );
        // Its own turn brings it back into view, unless the provider has left no room for that.
        const cramped = all('response').some(
          ({ kind, chat }) => kind === 'too-long' && chat === seen[0]?.chat,
        );
        // An edit that takes the place of an unread message takes its turn too.
        const takes = (turn) =>
          turn.n > n || (replaces && !turn.requests.some(({ carries }) => carries.includes(replaces)));
        const hadTurn = (cramped ? read : heard).some(
          ({ turn }) => turn.place === place && takes(turn) && turn.outcome !== 'failed',
        );
        const answered = words.some(
          (word) =>
            word.place === place &&
            read.includes(word.request) &&
            all('landed').some((post) => post.place === place && post.text.includes(word.token)),
        );
        const undone = seen[0]
          ? branched(seen[0].chat, seen[0].n, restAt, ['undo', 'switch'])
          : history.undoneUnshown(agent, n);
        const aborted = turns.some(
          (turn) =>
            turn.chat.startsWith(agent) && turn.place === place && turn.n > n && history.aborted(turn),
        );
        const served = ambient ? heard.length > 0 || history.leftOut(agent) : hadTurn || answered;
        if (!served && !undone && !aborted) yield `${agent} gave ${token} in ${place} no turn and no answer`;
      }
    }
    for (const { token, id, chat } of all('asked')) {
      const { text } = all('answer').find((answer) => answer.token === token) ?? {};
      const same = all('asked').filter((other) => other.id === id);
      for (const said of tokensIn(text ?? '')) {
        const { request } = words.find((word) => word.token === said);
        if (
          request.chat !== chat ||
          !same.some((ask) => carrying(request.agent, ask.token).some(({ n }) => n <= request.n))
        )
          yield `${token} was answered with ${said}, which was written without reading it`;
      }
    }
  },

  *'no turn starts for a done write'(history: History) {
    const { turns, messages, carrying, words, all, readingOf, branched, refused } = history;
    for (const turn of turns) {
      const { n, chat, reason, resumed } = turn;
      const message = messages.find(({ token }) => reason.includes(`"${token.slice(1, -1)}"`));
      // The start of a turn that is first seen resuming is not known.
      if (!message || resumed) continue;
      const { token, place, ambient } = message;
      const seen = carrying(chat.split(' ')[0], token).filter(({ storedAt }) => storedAt < n);
      const sameBranch = (from, to) => !branched(chat, from, to) && !refused(chat, from, to);
      if (ambient && seen.some((request) => sameBranch(request.n, n)))
        yield `turn ${n} started for ${token}, which was ambient and heard`;
      if (
        seen.some(
          ({ turn: other }) =>
            other.reason.includes(`"${token.slice(1, -1)}"`) && ['spoke', 'silent'].includes(other.outcome),
        )
      )
        yield `turn ${n} started for ${token}, which had had its turn`;
      for (const word of words) {
        if (word.place !== place || word.by === 'script' || !seen.includes(readingOf(word))) continue;
        if (words.some((other) => other !== word && other.token === word.token)) continue;
        const post = all('landed').find(({ text }) => text.includes(word.token));
        const settled = all('settled').find(({ key, delivered }) => key === post?.key && delivered);
        // Only a post that ran out of time is not waited for.
        const late = all('handed').some(({ key, fate }) => key === post?.key && fate !== 'lands');
        const faults = all('fault').some((fault) => word.request.n < fault.n && fault.n < settled?.n);
        if (
          settled &&
          (settled.n < n || (!late && !faults && word.request.turn !== turn)) &&
          sameBranch(word.request.n, Math.min(n, settled.n))
        )
          yield `turn ${n} started for ${token}, which ${word.token} answered`;
      }
    }
    for (const { n, chat, reason, resumed } of turns) {
      const name = !resumed && /^the schedule "(t\d+)"/.exec(reason)?.[1];
      const heard = name && carrying(chat.split(' ')[0], `<${name}>`).find(({ storedAt }) => storedAt < n);
      if (heard && !branched(chat, heard.n, n) && !refused(chat, heard.n, n))
        yield `turn ${n} started for the reminder <${name}>, which was heard`;
    }
    const answers = new Map();
    for (const { token, text } of all('answer')) {
      const { id } = all('asked').find((ask) => ask.token === token);
      if (text === undefined) continue;
      if ((answers.get(id) ?? text) !== text) yield `the ask ${id} got two different answers`;
      answers.set(id, text);
    }
  },

  *'nothing is repeated'({ all, words }: History) {
    const landed = tokensIn(
      all('landed')
        .map(({ text }) => text)
        .join(),
    );
    for (const token of new Set(landed)) {
      const allowed = 1 + words.filter((word) => word.token === token && word.knowingly).length;
      if (landed.filter((other) => other === token).length > allowed) yield `${token} was posted again`;
    }
    const worked = all('worked').map(({ token }) => token);
    for (const [index, token] of worked.entries())
      if (worked.indexOf(token) < index) yield `the call with ${token} was run again`;
  },

  *'nothing is misdirected'({ all, words, turns, carrying }: History) {
    for (const { text, place } of all('handed')) {
      if (!/^(<w\d+>\s*)+$/.test(text))
        yield `${JSON.stringify(text)} went to ${place}, and is not the model's`;
      for (const token of tokensIn(text))
        if (!words.some((word) => word.token === token && word.place === place))
          yield `${token} went to ${place}, and was not meant for it`;
    }
    for (const { text = '', token: ask } of all('answer')) {
      for (const token of tokensIn(text))
        if (!words.some((word) => word.token === token && word.to === 'locus' && !word.place))
          yield `${token} went to the caller of ${ask}, and was not meant for it`;
    }
    // A turn that breaks off may leave behind what it placed, for a turn elsewhere to be the first to show.
    const leftBehind = (first, place, since) =>
      turns.some(
        (turn) =>
          turn.chat === first.chat &&
          turn.place === place &&
          turn.n < first.n &&
          !(turn.endedAt < since) &&
          !['spoke', 'silent'].includes(turn.outcome),
      );
    for (const { n, token, chat, steer } of all('asked')) {
      const [first] = carrying(chat.split(' ')[0], token);
      if (!first?.turn.place) continue;
      const warned = /That caller has gone/.test(first.heard.join().split(token)[1]);
      if (!leftBehind(first, undefined, n) || !(warned || steer))
        yield `the ask ${token} was placed in a turn of ${first.turn.place}`;
    }
    for (const { token, place, request } of words) {
      const [first] = token.startsWith('<t') && place ? carrying(request.agent, token) : [];
      if (first && first.turn.place !== place && !leftBehind(first, place, request.n))
        yield `the timer ${token} of ${place} came back elsewhere`;
    }
    for (const { place, requests, resumed } of turns) {
      const told = place && !resumed && requests[0] && toldPlace(requests[0].heard);
      if (told && told !== place)
        yield `request ${requests[0].n} says that plain text goes to ${told}, not ${place}`;
    }
  },

  *'private text stays private'({ all, messages, requests, words, configOf }: History) {
    const rooms = new Map([
      ...messages.map(({ token, place }) => [token, privateRoomOf(place) ?? 'public']),
      ...all('asked').map(({ token, own }) => [token, own ? 'own' : 'public']),
    ]);
    const shown = [
      ...requests.map(({ chat, messages }) => ({ chat, text: messages.map(({ blocks }) => blocks).join() })),
      ...all('summary'),
    ].filter(({ chat }) => configOf(chat).scope !== 'shared');
    const roomOfChat = new Map();
    for (const { chat, text } of shown) {
      for (const token of tokensIn(text).filter((each) => rooms.has(each))) {
        if (!roomOfChat.has(chat)) roomOfChat.set(chat, rooms.get(token));
        if (roomOfChat.get(chat) !== rooms.get(token))
          yield `${chat} saw ${token}, which is ${rooms.get(token)}, beside what is ${roomOfChat.get(chat)}`;
      }
    }
    for (const { token, request } of words) {
      const room = roomOfChat.get(request.chat) ?? 'public';
      if (room === 'public') continue;
      for (const { place, text } of all('landed'))
        if (text.includes(token) && privateRoomOf(place) !== room)
          yield `${token} of ${room} went to ${place}`;
      for (const { chat, text } of shown)
        if (text.includes(token) && roomOfChat.get(chat) === 'public')
          yield `${chat} saw ${token} of ${room}`;
    }
  },

  *'every request is valid'({ requests }: History) {
    for (const { n, problems, turn } of requests) {
      for (const problem of problems) yield `request ${n}: ${problem}`;
      if (!turn || turn.endedAt < n) yield `request ${n} belongs to no turn`;
    }
  },

  *'every request extends the one before'({ requests, all, branched, refused }: History) {
    for (const { n, chat, head, messages, previous, moved } of requests) {
      if (!previous) continue;
      if (head !== previous.head) yield `request ${n} has another system prompt or other tools`;
      const same = ({ role, blocks }, index) =>
        role === messages[index]?.role && blocks.join() === messages[index].blocks.join();
      if (previous.messages.every(same)) continue;
      const since = (is) => all(is).filter((entry) => previous.n < entry.n && entry.n < n);
      if (since('break').some((entry) => entry.chat === chat)) continue;
      // An event is lost with the confirmation of its commit. The break must still have a cause.
      const caused = moved || branched(chat, previous.n, n) || refused(chat, previous.n, n);
      if (!caused || !since('fault').some(({ unconfirmed }) => unconfirmed))
        yield `request ${n} does not begin with request ${previous.n}, and no event says why`;
    }
  },

  *'it comes to rest'({ all }: History) {
    for (const { what } of all('restless')) yield what;
  },

  *'nothing fails but what was made to'({ all }: History) {
    for (const { what } of all('error')) yield what;
  },
};

export type Invariant = keyof typeof INVARIANTS;

/** Where a model would take its plain text to go: where the last line about that says, or to the newest message. */
function toldPlace(heard: string[]): string | undefined {
  for (const text of heard.toReversed()) {
    if (text.includes('(another room')) continue;
    const name = (/^\[turn\].* goes to (.+)\.$/.exec(text) ?? /^\[(#\S+|\w+:\S+)\] /.exec(text))?.[1];
    if (name) return name.replace(/^#(?=random|dm)/, 'chat:').replace(/^#/, 'other:');
  }
  return undefined;
}

export function check(plan, log: readonly Logged[]): { invariant: Invariant; what: string }[] {
  const history = historyOf(plan, log);
  return Object.entries(INVARIANTS).flatMap(([invariant, find]) =>
    [...new Set(find(history))].map((what) => ({ invariant, what })),
  );
}
