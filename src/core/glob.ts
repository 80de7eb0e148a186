/** Matches whole strings, where `*` stands for any run of characters. It never backtracks. */
export function glob(pattern: string): (text: string) => boolean {
  const [first = '', ...middle] = pattern.split('*');
  const last = middle.pop();
  if (last === undefined) return (text) => text === pattern;
  return (text) => {
    if (!text.startsWith(first)) return false;
    let at = first.length;
    for (const piece of middle) {
      const found = text.indexOf(piece, at);
      if (found < 0) return false;
      at = found + piece.length;
    }
    return text.length - last.length >= at && text.endsWith(last);
  };
}

export function anyGlob(patterns: string | readonly string[]): (text: string | undefined) => boolean {
  const tests = [patterns].flat().map(glob);
  return (text) => text !== undefined && tests.some((test) => test(text));
}
