// What must become of the writes that come in. Each function yields what it finds wrong.
import type { History } from './history.js';
import { tokensIn } from './log.js';

export function* lostMessages(history: History) {
  const { messages, agents, carrying } = history;
  for (const { n, token, receipt, next, deletes, ambient } of messages) {
    if (!receipt) yield `${token} was never accepted`;
    if (next || deletes) continue;
    for (const agent of agents) {
      if (carrying(agent, token).length > 0 || (ambient && history.leftOut(agent))) continue;
      if (!history.undoneUnshown(agent, n)) yield `${agent} never saw ${token}`;
    }
  }
}

/** A reminder counts once the model has been told that it is set. */
export function* lostReminders({ words, turns, carrying, aborted, undoneUnshown }: History) {
  for (const { token, by, request } of words) {
    if (by !== 'schedule' || !request.storedAt || carrying(request.agent, token).length > 0) continue;
    // The host may abort or undo the turn that placed it, before that comes to a request.
    if (undoneUnshown(request.agent, request.n)) continue;
    if (turns.some((turn) => isFor(turn, token) && aborted(turn))) continue;
    const results = request.turn.requests
      .find(({ n }) => n > request.n)
      ?.messages.findLast(({ role }) => role === 'tool');
    if (/"isError":false/.test(results?.blocks[0])) yield `the reminder ${token} never came`;
  }
}

export function* placedTwice({ requests, messages, agents, carrying }: History) {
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
}

export function* unservedMessages(history: History) {
  const { plan, messages, agents, restAt } = history;
  for (const message of messages) {
    const { n, token, place, ambient, next, deletes } = message;
    if (next || deletes || n > restAt || (ambient && plan.ambient === 'defer')) continue;
    for (const agent of agents) {
      const seen = history.carrying(agent, token).filter((request) => request.n < restAt);
      const heard = seen.filter(({ response }) => response?.finished);
      const served = ambient
        ? heard.length > 0 || history.leftOut(agent)
        : hadTurnOrAnswer(history, message, heard);
      if (!served && !takenByHost(history, message, agent, seen[0]))
        yield `${agent} gave ${token} in ${place} no turn and no answer`;
    }
  }
}

function hadTurnOrAnswer({ requests, words, restAt, all }: History, { n, place, replaces }, heard): boolean {
  const [first] = heard;
  if (!first) return false;
  // What was heard stays read when it goes out of view.
  const later = requests.filter((each) => each.chat === first.chat && first.n < each.n && each.n < restAt);
  const read = [...heard, ...later.filter(({ moved }) => moved)];
  // Its own turn brings it back into view, unless the provider has left no room for that.
  const cramped = all('response').some(({ kind, chat }) => kind === 'too-long' && chat === first.chat);
  // An edit that takes the place of an unread message takes its turn too.
  const takes = (turn) =>
    turn.n > n || (replaces && !turn.requests.some(({ carries }) => carries.includes(replaces)));
  const landed = ({ token }) =>
    all('landed').some((post) => post.place === place && post.text.includes(token));
  return (
    (cramped ? read : heard).some(
      ({ turn }) => turn.place === place && takes(turn) && turn.outcome !== 'failed',
    ) || words.some((word) => word.place === place && read.includes(word.request) && landed(word))
  );
}

/** The host has aborted a turn that the message could belong to, or left the branch that it is on. */
function takenByHost(history: History, { n, place }, agent, first): boolean {
  const { turns, restAt, branched, undoneUnshown, aborted } = history;
  return (
    (first ? branched(first.chat, first.n, restAt, ['undo', 'switch']) : undoneUnshown(agent, n)) ||
    turns.some((turn) => turn.chat.startsWith(agent) && turn.place === place && turn.n > n && aborted(turn))
  );
}

export function* answersWithoutReading({ all, words, carrying }: History) {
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
}

export function* turnsForDoneMessages(history: History) {
  const { turns, messages, carrying, words, readingOf, sameBranch } = history;
  for (const turn of turns) {
    const { n, chat, resumed } = turn;
    const message = messages.find(({ token }) => isFor(turn, token));
    // The start of a turn that is first seen resuming is not known.
    if (!message || resumed) continue;
    const { token, place, ambient } = message;
    const heard = carrying(chat.split(' ')[0], token).filter(({ storedAt }) => storedAt < n);
    if (ambient && heard.some((request) => sameBranch(chat, request.n, n)))
      yield `turn ${n} started for ${token}, which was ambient and heard`;
    if (heard.some(({ turn: other }) => isFor(other, token) && ['spoke', 'silent'].includes(other.outcome)))
      yield `turn ${n} started for ${token}, which had had its turn`;
    for (const word of words)
      if (word.place === place && heard.includes(readingOf(word)) && countedBefore(history, word, turn))
        yield `turn ${n} started for ${token}, which ${word.token} answered`;
  }
}

const isFor = ({ reason }, token: string) => reason.includes(`"${token.slice(1, -1)}"`);

/** Whether words were delivered before a turn started, or were on their way and should have been waited for. */
function countedBefore({ words, all, sameBranch }: History, word, turn): boolean {
  // Whether a script's post or a resent one earns credit, and which, cannot be seen from outside.
  if (word.by === 'script' || words.some((other) => other !== word && other.token === word.token))
    return false;
  const post = all('landed').find(({ text }) => text.includes(word.token));
  const settled = all('settled').find(({ key, delivered }) => key === post?.key && delivered);
  if (!settled || !sameBranch(turn.chat, word.request.n, Math.min(turn.n, settled.n))) return false;
  if (settled.n < turn.n) return true;
  const troubled =
    all('handed').some(({ key, fate }) => key === post.key && fate !== 'lands') ||
    all('fault').some(({ n }) => word.request.n < n && n < settled.n);
  return !troubled && word.request.turn !== turn;
}

export function* turnsForHeardReminders({ turns, carrying, sameBranch }: History) {
  for (const { n, chat, reason, resumed } of turns) {
    const name = !resumed && /^the schedule "(t\d+)"/.exec(reason)?.[1];
    const heard = name && carrying(chat.split(' ')[0], `<${name}>`).find(({ storedAt }) => storedAt < n);
    if (heard && sameBranch(chat, heard.n, n))
      yield `turn ${n} started for the reminder <${name}>, which was heard`;
  }
}

export function* asksAnsweredTwice({ all }: History) {
  const answers = new Map();
  for (const { token, text } of all('answer')) {
    const { id } = all('asked').find((ask) => ask.token === token);
    if (text === undefined) continue;
    if ((answers.get(id) ?? text) !== text) yield `the ask ${id} got two different answers`;
    answers.set(id, text);
  }
}

/** An ask or a timer is placed only in a turn of its own locus. */
export function* misplacedWrites({ all, words, turns, carrying }: History) {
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
}
