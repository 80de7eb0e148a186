import type { Block } from './blocks.js';
import type { Row, Write } from './records.js';

/** Scripts that put no spaces between words, or that glue particles to them. */
const UNSPACED = ['Han', 'Hiragana', 'Katakana', 'Hangul', 'Thai', 'Lao', 'Khmer', 'Myanmar']
  .map((script) => `\\p{scx=${script}}`)
  .join('');
const LETTER = '[\\p{L}\\p{N}\\p{M}]';
/** A character of such a script, a word, or an emoji. A word that never ends counts as several. */
const TOKEN = new RegExp(
  `([${LETTER}&&[${UNSPACED}]])|[${LETTER}--[${UNSPACED}]]{1,64}|\\p{Extended_Pictographic}`,
  'gv',
);

/** Accents, and the vowel points of Hebrew and Arabic. In other scripts a mark makes another word. */
const IGNORED = /[\u0300-\u036f]|[\u0591-\u05bd]|[\u064b-\u065f]|\p{Default_Ignorable_Code_Point}/gu;
/** Letters that Unicode does not take apart. */
const PLAIN: Record<string, string> = { ς: 'σ', ø: 'o', ł: 'l', đ: 'd', ß: 'ss' };

export function fold(text: string): string {
  if (!/\P{ASCII}/u.test(text)) return text.toLowerCase();
  const bare = text.normalize('NFKD').toUpperCase().toLowerCase().replace(IGNORED, '');
  return bare.replace(/[ςøłđß]/g, (letter) => PLAIN[letter] ?? letter).normalize('NFC');
}

/**
 * The terms by which a text is found, or those that a query asks for. Unspaced text gives each character and each
 * pair of neighbours, so any part of it can be found. A store's index depends on this staying as it is.
 */
export function termsOf(text: string): Set<string> {
  const terms = new Set<string>();
  let previous = { character: '', end: -1 };
  for (const { 0: token, 1: character, index } of fold(text).matchAll(TOKEN)) {
    terms.add(token);
    if (!character) continue;
    if (previous.end === index) terms.add(previous.character + character);
    previous = { character, end: index + character.length };
  }
  return terms;
}

/** What a search looks at: all that was heard or said, but no reasoning, context or receipt. */
export function searchText(of: Row | Write): string {
  if (!('kind' in of))
    return of.source === 'receipt' ? '' : `${of.author?.name ?? ''}\n${wordsOf(of.content)}`;
  if (of.kind === 'write') return searchText(of.write);
  if (of.kind === 'response') return wordsOf(of.content);
  return of.kind === 'results' ? wordsOf(of.results) : '';
}

export function wordsOf(content: readonly Block[]): string {
  return content.map(wordsOfBlock).join('\n');
}

function wordsOfBlock(block: Block): string {
  switch (block.type) {
    case 'text':
      return withoutEscapes(block.text);
    case 'file':
      return block.name ?? '';
    case 'tool-call':
      return `${block.name} ${withoutEscapes(JSON.stringify(block.input) ?? '')}`;
    case 'tool-result':
      return wordsOf(block.content);
    default:
      return '';
  }
}

/** In JSON, `\n` would glue an n to the next word. In a path the same letter belongs to it, so both readings stay. */
function withoutEscapes(text: string): string {
  const glued = text.match(/(?<=\\[nrt])[^\s\\]{1,200}/g);
  return glued ? `${text}\n${glued.join(' ')}` : text;
}
