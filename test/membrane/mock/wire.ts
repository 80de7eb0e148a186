export interface Reply {
  /** Signed by Anthropic, encrypted by Responses, and plain in Chat Completions. */
  reasoning?: string;
  /** Anthropic alone: a block of redacted reasoning. */
  redacted?: boolean;
  /** Streamed a word at a time. */
  text?: string;
  /** A string `input` is sent as it is, valid JSON or not. */
  calls?: { name: string; input?: unknown; id?: string }[];
  finish?: 'length' | 'refusal';
  /** An HTTP error instead of a stream. */
  error?: {
    status: number;
    type?: string;
    code?: string;
    message?: string;
    headers?: Record<string, string>;
  };
  /** In place of the closing events: a reset socket, a clean end of the body, an error event, or silence. */
  cut?: 'drop' | 'end' | 'overload' | 'hang';
}

export class Rejection extends Error {}

export function demand(condition, message) {
  if (!condition) throw new Rejection(message);
}

export const IMAGE_URL = /^data:image\/(jpeg|png|gif|webp);base64,[\w+/]+=*$/;

export const words = (text = '') => text.match(/\S+\s*|\s+/g) ?? [];

export const callsOf = (reply: Reply, serial) =>
  (reply.calls ?? []).map(({ name, input = {}, id }, index) => ({
    id: id ?? `call_${serial}_${index}`,
    name,
    json: typeof input === 'string' ? input : JSON.stringify(input),
  }));

export function checkTools(tools, schemaField) {
  for (const tool of tools) {
    demand(/^[\w-]{1,64}$/.test(tool.name), 'A tool name does not match the pattern');
    demand(tool[schemaField]?.type === 'object', 'A tool schema must be of type object');
  }
  demand(new Set(tools.map(({ name }) => name)).size === tools.length, 'Tool names must be unique');
}

export const openAiErrors = {
  badKey: { type: 'invalid_request_error', code: 'invalid_api_key' },
  error: ({ type = null, code = null, message = 'Failed' }) => ({
    error: { message, type, param: null, code },
  }),
};
