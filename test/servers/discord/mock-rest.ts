import { buffer } from 'node:stream/consumers';

const refuse = (status, code, message) => ({ status, body: { code, message } });
const INVALID = refuse(400, 50035, 'Invalid Form Body');

/** The documentation says "a few minutes". */
const NONCE_MS = 2 * 60_000;

/** A mishap's answer for a rate limit. */
export const limited = (seconds) => ({
  status: 429,
  headers: { 'retry-after': seconds, 'x-ratelimit-scope': 'shared' },
  body: { message: 'You are being rate limited.', retry_after: seconds, global: false },
});

/**
 * Answers one HTTP request. A mishap `{ on, status, headers, body }` answers in Discord's place; with `lands` the
 * request takes effect first, and with no `status` the connection is cut.
 */
export async function answer(discord, request, response) {
  const url = new URL(request.url, discord.origin);
  const line = `${request.method} ${url.pathname.replace('/api/v10', '')}`;
  discord.requests.push(line);
  const file = discord.files.get(url.pathname);
  if (file) return file(response);

  const input = await readBody(request);
  const index = discord.mishaps.findIndex(({ on }) => on.test(line));
  const [mishap] = index < 0 ? [] : discord.mishaps.splice(index, 1);
  const act = () => {
    if (discord.down) return { status: 503 };
    if (request.headers.authorization !== `Bot ${discord.token}`) return refuse(401, 0, '401: Unauthorized');
    return route(discord, line, url.searchParams, input);
  };
  if (mishap?.lands) act();
  const { status, headers, body } = mishap ?? { status: 200, ...act() };
  if (!status) return response.destroy();
  response.writeHead(status, { ...headers, ...(body && { 'content-type': 'application/json' }) });
  response.end(JSON.stringify(body));
}

async function readBody(request) {
  const type = request.headers['content-type'] ?? '';
  const body = new Response(await buffer(request), { headers: { 'content-type': type } });
  if (!type.startsWith('multipart/form-data')) return type ? body.json() : {};
  const form = await body.formData();
  const files = [];
  for (let file = form.get('files[0]'); file; file = form.get(`files[${files.length}]`))
    files.push({ name: file.name, bytes: Buffer.from(await file.arrayBuffer()) });
  return { ...JSON.parse(form.get('payload_json')), files };
}

function route(discord, line, query, input) {
  if (line === 'GET /gateway/bot') {
    const session_start_limit = { total: 1000, remaining: 1000, reset_after: 60_000, max_concurrency: 1 };
    return { body: { url: discord.origin.replace('http', 'ws'), shards: 1, session_start_limit } };
  }
  if (line === 'POST /users/@me/channels') {
    const user = discord.users.find(({ id }) => id === input.recipient_id);
    return user ? { body: discord.dm(user) } : INVALID;
  }
  const [, method, id, rest] = line.match(/^(\w+) \/channels\/(\d+)(.*)$/) ?? [];
  const channel = discord.channels.get(id);
  if (id && !channel) return refuse(404, 10003, 'Unknown Channel');
  switch (`${method} ${rest}`) {
    case 'GET ':
      return { body: channel };
    case 'POST /typing':
      return { status: 204 };
    case 'GET /messages':
      return list(discord, channel, query);
    case 'POST /messages':
      return create(discord, channel, input);
    default:
      return refuse(404, 0, '404: Not Found');
  }
}

function list(discord, channel, query) {
  const limit = Number(query.get('limit') ?? 50);
  if (!(limit >= 1 && limit <= 100) || query.has('after') || query.has('around')) return INVALID;
  const before = BigInt(query.get('before') ?? 2n ** 64n);
  const found = discord.messages.filter(
    ({ id, channel_id }) => channel_id === channel.id && BigInt(id) < before,
  );
  return { body: found.reverse().slice(0, limit) };
}

function create(discord, channel, input) {
  const { content = '', nonce, enforce_nonce, message_reference, files = [] } = input;
  const { parse = [] } = input.allowed_mentions ?? { parse: ['users', 'roles', 'everyone'] };
  if ([4, 15].includes(channel.type)) return refuse(400, 50008, 'Cannot send messages in a non-text channel');
  if (channel.readOnly) return refuse(403, 50013, 'Missing Permissions');
  if (!content.trim() && files.length === 0) return refuse(400, 50006, 'Cannot send an empty message');
  if ([...content].length > 2000 || nonce?.length > 25 || files.length > 10) return INVALID;
  const inChannel = discord.messages.filter(({ channel_id }) => channel_id === channel.id);
  const replyTo = inChannel.find(({ id }) => id === message_reference?.message_id);
  if (message_reference && !replyTo) return INVALID;

  const recent = ({ timestamp }) => discord.clock.now() - Date.parse(timestamp) < NONCE_MS;
  const same = enforce_nonce && nonce && discord.posts.find((post) => post.nonce === nonce && recent(post));
  if (same) return { body: same };
  const message = discord.say(channel, discord.users[0], content, {
    nonce,
    replyTo,
    mention_everyone: parse.includes('everyone') && /@everyone|@here/.test(content),
    ...(!parse.includes('roles') && { mention_roles: [] }),
    ...(!parse.includes('users') && { mentions: [] }),
  });
  // Kept out of the JSON, for tests to read.
  Object.defineProperty(message, 'files', { value: files });
  return { body: message };
}
