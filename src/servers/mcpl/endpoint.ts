/** Forms that a URL parser would quietly send somewhere else, or drop a part of. */
const REJECTED: [RegExp, string][] = [
  [/[\s\p{Cc}\\]/u, 'a space, a control character or a backslash'],
  [/#/, 'a fragment'],
  [/^[^/?]*@/, 'a user name'],
  [/^([/?]|$)/, 'no host'],
  [/^[^?]*\/(\.|%2e){1,2}([/?]|$)/i, 'a "." or ".." in its path'],
];

/** The WebSocket address to dial. `mcpl://` always means `wss://`. A fault never repeats the URL, which may hold a token. */
export function resolveEndpoint(url: string): { url: string } | { fault: string } {
  const [, scheme, rest = ''] = /^(mcpl|wss?):\/\/(.*)$/is.exec(url) ?? [];
  if (!scheme) return { fault: 'expected mcpl://, wss:// or ws://' };
  const isMcpl = scheme.toLowerCase() === 'mcpl';
  const rejected = isMcpl && REJECTED.find(([form]) => form.test(rest));
  if (rejected) return { fault: `an mcpl:// address cannot have ${rejected[1]}` };
  const resolved = isMcpl ? `wss://${rest}` : url;
  return URL.canParse(resolved)
    ? { url: new URL(resolved).href }
    : { fault: 'its host or port is malformed' };
}
