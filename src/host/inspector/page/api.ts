import type { ActionInput, ActionResult, Actions } from '../protocol.js';

const TOKEN = 'token';

/** Moves the token from the address bar to this tab's storage, where a reload finds it and no other port does. */
export function takeToken(): void {
  const token = new URLSearchParams(location.hash.slice(1)).get(TOKEN);
  if (token === null) return;
  sessionStorage.setItem(TOKEN, token);
  history.replaceState(null, '', location.pathname + location.search);
}

export type Query = Record<string, string | number | undefined>;

export const queryOf = (fields: Query) =>
  new URLSearchParams(
    Object.entries(fields).flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)]])),
  );

async function request(path: string, init: RequestInit): Promise<Response> {
  const headers = {
    authorization: `Bearer ${sessionStorage.getItem(TOKEN)}`,
    'content-type': 'application/json',
  };
  const response = await fetch(`/api/${path}`, { ...init, headers }).catch(() => {
    throw new Error('The host does not answer.');
  });
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

export const get = (path: string, query: Query, signal?: AbortSignal) =>
  request(`${path}?${queryOf(query)}`, { signal });

export async function post<Name extends keyof Actions>(
  name: Name,
  input: ActionInput<Name>,
): ActionResult<Name> {
  return (await request(name, { method: 'POST', body: JSON.stringify(input) })).json();
}

export async function* linesOf({ body }: Response): AsyncGenerator<string> {
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = '';
  for (let chunk = await reader?.read(); chunk?.done === false; chunk = await reader?.read()) {
    const lines = (rest + chunk.value).split('\n');
    rest = lines.pop() ?? '';
    yield* lines;
  }
}
