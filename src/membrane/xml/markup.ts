/** Some models put a namespace before each tag. Every repeat here is bounded, so a search is linear. */
export const NAMESPACE = '(?:\\w{1,16}:)?';

const NAMES = ['function_calls', 'function_results', 'invoke', 'parameter'];

// A bare `<parameter>` is a placeholder in ordinary writing.
const TAG = `/?${NAMESPACE}(?:function_(?:calls?|results?)\\b|invoke\\b|parameter[\\s=])|/${NAMESPACE}parameter\\b`;
const TAGS = new RegExp(`<(?:${TAG})`, 'gi');

const UNFINISHED = '/?[\\w:]{0,40}$';
const UNFINISHED_TAG = new RegExp(`<${UNFINISHED}`);
const AFTER_BRACKET = `\\s{0,8}(?:${TAG}|${UNFINISHED})`;
const LOOKALIKES = new RegExp(`<(?=${AFTER_BRACKET})|&(?=(?:amp;)*lt;${AFTER_BRACKET})`, 'gi');

/** Where the next tag of the markup begins, or -1. */
export function nextTag(text: string, from = 0): number {
  TAGS.lastIndex = from;
  return TAGS.exec(text)?.index ?? -1;
}

/** Where `text` ends in something that more text could make a tag, or -1. */
export const unfinishedTag = (text: string): number => text.search(UNFINISHED_TAG);

/** Whether an unfinished tag has begun to spell one of ours. */
export function spellsTag(unfinished: string): boolean {
  const begun = unfinished.replace(/^<\/?(\w+:)?/, '').toLowerCase();
  return NAMES.some((name) => name.startsWith(begun));
}

/** Somebody else's text with no tag left in it, even when the next block is joined to it. It can be undone. */
export const defuse = (text: string): string =>
  text.replace(LOOKALIKES, (found) => (found === '<' ? '&lt;' : '&amp;'));

/** JSON with no tag in it. */
export const json = (value: unknown): string =>
  JSON.stringify(value).replace(TAGS, (tag) => `\\u003c${tag.slice(1)}`);

export const CDATA = { open: '<![CDATA[', close: ']]>' };

const ENTITIES = [
  ['&', '&amp;'],
  ['<', '&lt;'],
  ['"', '&quot;'],
] as const;

export const escapeName = (name: string): string =>
  ENTITIES.reduce((text, [plain, entity]) => text.replaceAll(plain, entity), name);

export const unescapeName = (name: string): string =>
  ENTITIES.reduceRight((text, [plain, entity]) => text.replaceAll(entity, plain), name);
