import { isRecord } from '../../core/is-record.js';
import { MembraneError } from '../../core/membrane.js';
import type { AiSdkModel } from './model.js';

/** The stream ended before the provider said that the response was complete. */
export class UnfinishedResponse extends Error {
  override readonly name = 'UnfinishedResponse';
}

/** What can be read from an HTTP error, an error event in a stream, or a broken connection. */
interface Facts {
  status: number | undefined;
  /** Names, types and codes, such as `overloaded_error` or `ECONNRESET`. */
  codes: string[];
  /** The provider's own message. It may quote the key or the prompt. */
  words: string;
  headers: Record<string, unknown>;
  saidRetryable: boolean;
}

interface Kind {
  statuses?: number[];
  codes?: RegExp;
  words?: RegExp;
  mark?: 'permanent' | 'retryable' | 'too-long';
  says: string;
}

const BAD_KEY: Kind = {
  statuses: [401],
  codes: /authentication|api_?key/i,
  // `fetch` quotes a header that it cannot send, such as a key with a line break.
  words: /^API key (not valid|expired)|is an invalid header value/,
  mark: 'permanent',
  says: "the API key is missing or was refused. Check the provider's key",
};

/** The first match wins: a lack of credit comes as a 400 or a 429 too. */
const KINDS: Kind[] = [
  {
    statuses: [402],
    codes: /insufficient_quota|billing/,
    words: /^Your credit balance is too low|^You have reached your specified .*usage limits/,
    mark: 'permanent',
    says: 'the account is out of credit. Add credit or raise its spending limit',
  },
  BAD_KEY,
  {
    statuses: [403],
    codes: /permission/,
    mark: 'permanent',
    says: "access was denied. Check the key's permissions for this model",
  },
  {
    statuses: [404],
    codes: /model_not_found/,
    mark: 'permanent',
    says: 'the model or endpoint was not found. Check the model id and the base URL',
  },
  // It comes as a rate limit, but no wait helps a request that is over a whole minute's allowance by itself.
  {
    words: /^Request too large for /,
    mark: 'too-long',
    says: "the request is over the account's token limit",
  },
  { statuses: [429], codes: /rate_limit/, mark: 'retryable', says: 'a rate limit was reached' },
  {
    statuses: [413],
    codes: /context_length|context_size|request_too_large/,
    words: /prompt is too long|maximum context length/i,
    mark: 'too-long',
    says: 'the request is too large for the model',
  },
  {
    codes:
      /^(Unfinished|ECONN|ETIMEDOUT|EPIPE|ENOTFOUND|EAI_AGAIN|UND_ERR|AI_InvalidResponseData|AI_JSONParse)/,
    mark: 'retryable',
    says: 'the connection failed, or ended before the response was complete',
  },
];

const UNAVAILABLE: Kind = { mark: 'retryable', says: 'the provider is overloaded or unavailable' };
const REJECTED: Kind = { says: "the request was rejected. The error's `cause` has the provider's reason" };

/**
 * The message is in our own words, so that it can be logged. The SDK's error is not kept as the cause, because
 * it holds the whole request.
 */
export function membraneError(model: AiSdkModel, error: unknown): MembraneError {
  const facts = factsOf(error);
  const kind = KINDS.find((kind) => matches(kind, facts)) ?? (isTransient(facts) ? UNAVAILABLE : REJECTED);
  const status = facts.status && facts.status >= 400 ? [`HTTP ${facts.status}`] : [];
  const details = [...status, ...facts.codes].join(', ');
  const request = `The request to ${model.modelId} (${model.provider})`;
  return new MembraneError(`${request} failed${details && ` [${details}]`}: ${kind.says}.`, {
    permanent: kind.mark === 'permanent',
    retryable: kind.mark === 'retryable',
    objection: kind.mark === 'too-long' ? kind.mark : undefined,
    retryAfterMs: retryAfterMs(facts.headers),
    ...(kind !== BAD_KEY && facts.words && { cause: facts.words }),
  });
}

function matches(kind: Kind, { status, codes, words }: Facts): boolean {
  return Boolean(
    (status && kind.statuses?.includes(status)) ||
      codes.some((code) => kind.codes?.test(code)) ||
      kind.words?.test(words),
  );
}

function isTransient({ status, codes, saidRetryable }: Facts): boolean {
  if (saidRetryable || (status && status >= 500)) return true;
  return codes.some((code) => /overloaded|^api_error|server_?error|timeout|unavailable/i.test(code));
}

function factsOf(error: unknown): Facts {
  const layers = layersOf(error);
  const all = (...fields: string[]) => layers.flatMap((layer) => fields.map((field) => layer[field]));
  const codes = all('name', 'type', 'code')
    .filter((code) => typeof code === 'string')
    .filter(
      (code) => /^[A-Za-z_]{1,40}$/.test(code) && !/^(error|Error|TypeError|AI_APICallError)$/.test(code),
    );
  const status = all('statusCode', 'code').find(isStatus);
  // Of a body in a shape that it does not know, such as Gemini's list of errors, the SDK keeps only "Bad Request".
  const unparsed = status === 400 && !all('data').some(isRecord) ? all('responseBody') : [];
  return {
    status,
    codes: [...new Set(codes)],
    words:
      [error, ...unparsed.filter(Boolean), ...all('message')].find((words) => typeof words === 'string') ??
      '',
    headers: all('responseHeaders').find(isRecord) ?? {},
    saidRetryable: all('isRetryable').includes(true),
  };
}

const isStatus = (value: unknown): value is number =>
  typeof value === 'number' && value >= 200 && value < 600;

/** The error and what it wraps, outermost first. */
function layersOf(error: unknown, depth = 5): Record<string, unknown>[] {
  if (depth === 0 || !isRecord(error)) return [];
  return [error, ...[error.data, error.error, error.cause].flatMap((inner) => layersOf(inner, depth - 1))];
}

function retryAfterMs(headers: Facts['headers']): number | undefined {
  const after = String(headers['retry-after']);
  const readings = [Number(headers['retry-after-ms']), Number(after) * 1000, Date.parse(after) - Date.now()];
  const ms = readings.find(Number.isFinite);
  return ms === undefined ? undefined : Math.max(0, ms);
}
