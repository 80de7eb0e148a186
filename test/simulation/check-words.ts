// What must become of the model's words. Each function yields what it finds wrong.
import type { History } from './history.js';
import { tokensIn } from './log.js';
import { privateRoomOf } from './plan.js';

export function* lostProse({ words, all, configOf }: History) {
  const kept = tokensIn([...all('handed'), ...all('drafts')].map(({ text }) => text).join());
  for (const { token, by, place, request } of words) {
    if (by !== 'prose' || !place || place === 'nowhere' || !request.storedAt || kept.includes(token))
      continue;
    const last = request.response.kind.startsWith('say');
    if (last || configOf(request.chat).proseDelivery !== 'final')
      yield `${token} was neither posted nor held`;
  }
}

/** Only the model may repeat a post, and only having been told that it may be a repeat. */
export function* repeats({ all, words }: History) {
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
}

export function* misdirectedWords({ all, words }: History) {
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
}

export function* misleadingRequests({ turns }: History) {
  for (const { place, requests, resumed } of turns) {
    const told = place && !resumed && requests[0] && toldPlace(requests[0].heard);
    if (told && told !== place)
      yield `request ${requests[0].n} says that plain text goes to ${told}, not ${place}`;
  }
}

/** Where a model would take its plain text to go: where the last line about that says, or to the newest message. */
function toldPlace(heard: string[]): string | undefined {
  for (const text of heard.toReversed()) {
    if (text.includes('(another room')) continue;
    const name = (/^\[turn\].* goes to (.+)\.$/.exec(text) ?? /^\[(#\S+|\w+:\S+)\] /.exec(text))?.[1];
    if (name) return name.replace(/^#(?=random|dm)/, 'chat:').replace(/^#/, 'other:');
  }
  return undefined;
}

/** A conversation holds the text of one private room, or only public text. */
export function* leaks({ all, messages, requests, words, configOf }: History) {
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
      if (text.includes(token) && privateRoomOf(place) !== room) yield `${token} of ${room} went to ${place}`;
    for (const { chat, text } of shown)
      if (text.includes(token) && roomOfChat.get(chat) === 'public') yield `${chat} saw ${token} of ${room}`;
  }
}
