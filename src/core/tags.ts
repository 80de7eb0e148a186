export const ADDRESSED = 'chat:addressed';
export const AMBIENT = 'chat:ambient';
export const PRIVATE = 'chat:private';
export const FROM_SELF = 'chat:from-self';
export const FROM_BOT = 'chat:from-bot';
export const FROM_HUMAN = 'chat:from-human';

const IMPLIED = new Map([
  ['chat:mention', [ADDRESSED]],
  ['chat:reply', [ADDRESSED]],
  ['chat:dm', [ADDRESSED, PRIVATE]],
]);

/** Adds the tags that others imply. Addressed cancels ambient. */
export function closeTags(tags: readonly string[] = []): string[] {
  const closed = new Set(tags);
  for (const tag of tags) for (const implied of IMPLIED.get(tag) ?? []) closed.add(implied);
  if (closed.has(ADDRESSED)) closed.delete(AMBIENT);
  return [...closed];
}

export const hasTag = (tagged: { tags?: readonly string[] }, tag: string): boolean =>
  tagged.tags?.includes(tag) ?? false;
