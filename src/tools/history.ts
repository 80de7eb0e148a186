import { z } from 'zod';
import type { Conversation } from '../agent/conversation.js';
import {
  HISTORY_READ,
  HISTORY_SEARCH,
  matches,
  type Passage,
  passagesFrom,
  passagesOf,
  placeOf,
  RECALLED,
} from '../context/history.js';
import { readCall } from '../context/history-ids.js';
import { bar } from '../context/render.js';
import { fold, termsOf } from '../core/search.js';
import { head, quoted } from '../core/text.js';
import { builtIn } from './built-in.js';
import { type Outcome, type Runnable, refused, succeeded } from './call.js';

const MOST_HITS = 10;
const SNIPPET = 300;
/** What a passage takes besides its text, about. */
const HEADER = 150;

const id = z.string().max(1000);
const searchInput = z.object({ query: z.string().max(1000), before: id.optional() });
const readInput = z.object({ id, offset: z.number().min(0).optional(), count: z.number().min(0).optional() });

export function historyTools(): Runnable[] {
  return [
    builtIn({
      name: HISTORY_SEARCH,
      description: 'Find past messages and tool results here that have all these words, newest first.',
      input: searchInput,
      run: (input, { conversation }) => search(conversation, input),
    }),
    builtIn({
      name: HISTORY_READ,
      description: 'Read count past items in full, starting at an id.',
      input: readInput,
      run: (input, { conversation }) => read(conversation, input),
    }),
  ];
}

/** The characters of one answer: few enough that a request shows it whole. */
const budgetOf = ({ agent }: Conversation) =>
  Math.max(SNIPPET, Math.floor(Math.min(agent.limits.resultChars / 2, agent.contextTokens / 5)));

const answer = (...lines: string[]) => succeeded(`${RECALLED} ${lines.join('\n')}`);

const show = ({ id, header }: Passage, text: string) => `id ${id} ${header}\n${bar(text)}`;

const unknown = (id: string) =>
  refused(
    `${RECALLED} This conversation has nothing with the id ${quoted(id)}. Take one from ${HISTORY_SEARCH}.`,
  );

async function search(
  conversation: Conversation,
  { query, before }: z.infer<typeof searchInput>,
): Promise<Outcome> {
  const terms = [...termsOf(query)];
  if (terms.length === 0) return refused(`${RECALLED} Nothing was searched: give at least one word.`);
  await conversation.journal.commit();
  const limit = before ? await placeOf(conversation, before) : undefined;
  if (before && !limit) return unknown(before);

  const most = Math.min(MOST_HITS, Math.ceil(budgetOf(conversation) / (SNIPPET + HEADER)));
  const found: Passage[] = [];
  // The results of one round are indexed together, so a page may begin in the middle of a row.
  const until = limit?.index ? { position: limit.position + 1, seq: 0 } : limit;
  for await (const hit of matches(conversation, query, conversation.branch.ranges, until)) {
    const of =
      hit.position === limit?.position && limit.row.kind === 'results'
        ? { ...limit.row, results: limit.row.results.slice(0, limit.index) }
        : hit.of;
    found.push(
      ...passagesOf(hit, of)
        .filter((passage) => hasAll(passage, terms))
        .reverse(),
    );
    if (found.length > most) break;
  }
  if (found.length === 0) return answer('Nothing matches. Only whole words do, so try fewer or other forms.');
  const page = found.slice(0, most);
  const more =
    found.length > most ? [`For older matches, search again with "before": "${page.at(-1)?.id}".`] : [];
  return answer(
    'Matches from the past, newest first:',
    ...page.map((passage) => snippet(passage, terms)),
    ...more,
  );
}

function hasAll({ words }: Passage, terms: readonly string[]): boolean {
  const own = termsOf(words());
  return terms.every((term) => own.has(term));
}

/** The stretch of a passage around the longest term. */
function snippet(passage: Passage, terms: readonly string[]): string {
  const { text } = passage;
  if (text.length <= SNIPPET) return show(passage, text);
  const longest = terms.reduce((a, b) => (b.length > a.length ? b : a));
  // Folding changes lengths, so the text is tried in stretches that overlap by more than a term.
  let at = 0;
  const has = (stretch: string) => fold(stretch).includes(longest) && termsOf(stretch).has(longest);
  while (at < text.length && !has(text.slice(at, at + 200))) at += 100;
  const offset = at < text.length ? Math.max(0, at - 50) : 0;
  const header = `${passage.header} (from offset ${offset} of ${text.length} characters)`;
  return show({ ...passage, header }, text.slice(offset, offset + SNIPPET));
}

async function read(conversation: Conversation, input: z.infer<typeof readInput>): Promise<Outcome> {
  await conversation.journal.commit();
  const start = await placeOf(conversation, input.id);
  if (!start) return unknown(input.id);
  // Models fill optional numbers with 0.
  const wanted = (passage: Passage, shown: number) =>
    input.count
      ? shown < input.count
      : passage.position === start.position && (shown === 0 || passage.seq > 0);

  const lines: string[] = [];
  let offset = Math.floor(input.offset ?? 0);
  let left = budgetOf(conversation);
  for await (const passage of passagesFrom(conversation, start)) {
    const rest = passage.text.slice(offset);
    if (!wanted(passage, lines.length) || (lines.length > 0 && rest.length > left)) {
      lines.push(`Next: ${readCall(passage.id)}`);
      break;
    }
    const text = fitting(rest, left);
    lines.push(show(passage, text));
    left -= bar(text).length + HEADER;
    if (text.length < rest.length) {
      lines.push(
        `${rest.length - text.length} more characters: ${readCall(passage.id, offset + text.length)}`,
      );
      break;
    }
    offset = 0;
  }
  return lines.length > 0
    ? answer('From the past, oldest first:', ...lines)
    : answer('Nothing is there to read.');
}

/** As much of `text` as takes `chars` once its lines are quoted, which at worst triples it. */
function fitting(text: string, chars: number): string {
  const most = head(text, chars);
  return bar(most).length <= chars * 1.5 ? most : head(text, Math.ceil(chars / 2));
}
