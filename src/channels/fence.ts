/** An open code fence, as CommonMark defines it. */
export interface Fence {
  /** The run of backticks or tildes that opened it. */
  marker: string;
  /** What followed the marker, such as a language. */
  info: string;
}

const FENCE_LINE = /^ {0,3}(`{3,}|~{3,})(.*)$/s;

/** The fence that is open after `line`, given the one that was open before it. */
export function fenceAfter(open: Fence | undefined, line: string): Fence | undefined {
  const [, marker, rest = ''] = FENCE_LINE.exec(line) ?? [];
  if (marker === undefined) return open;
  const info = rest.trim();
  if (open) return info === '' && marker.startsWith(open.marker) ? undefined : open;
  // A backtick later in the line makes it inline code.
  return marker.startsWith('`') && info.includes('`') ? undefined : { marker, info };
}
