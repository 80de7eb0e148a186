/** An open code fence, as CommonMark defines it. */
export interface CodeFence {
  /** The run of backticks or tildes that opened it. */
  marker: string;
  /** What followed the marker, such as a language. */
  info: string;
}

/** The fence that is open after `line`, given the one that was open before it. */
type FenceAfter = (open: CodeFence | undefined, line: string) => CodeFence | undefined;

/** `pattern` matches a line with a marker, and captures that and what follows it. */
export function followFences(pattern: RegExp): FenceAfter {
  return (open, line) => {
    const [, marker, rest = ''] = pattern.exec(line) ?? [];
    if (marker === undefined) return open;
    const info = rest.trim();
    if (open) return info === '' && marker.startsWith(open.marker) ? undefined : open;
    // A backtick later in the line makes it inline code.
    return marker.startsWith('`') && info.includes('`') ? undefined : { marker, info };
  };
}

export const fenceAfter = followFences(/^ {0,3}(`{3,}|~{3,})(.*)$/s);
