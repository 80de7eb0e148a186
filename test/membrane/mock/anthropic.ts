import { createHash } from 'node:crypto';
import { callsOf, checkTools, demand, words } from './wire.js';

const LOOKBACK = 20;
const sign = (text) => createHash('sha256').update(text).digest('base64');
const blocksOf = ({ system = [], messages }) => [...system, ...messages.flatMap(({ content }) => content)];
const idsOf = (blocks, type, field) =>
  blocks.filter((block) => block.type === type).map((block) => block[field]);

function checkBlock(block) {
  const { type, source } = block;
  if (type === 'text') demand(block.text.trim(), 'Text blocks must contain non-whitespace text');
  if (type === 'image')
    demand(/^image\/(jpeg|png|gif|webp)$/.test(source.media_type), 'Unsupported image type');
  if (source) demand(typeof source.data === 'string', 'source.data must be a string');
  if (type === 'thinking')
    demand(block.signature === sign(block.thinking), 'Invalid signature in thinking block');
  if (type === 'redacted_thinking') demand(block.data === sign('redacted'), 'Invalid data in redacted block');
  if (type.endsWith('thinking')) demand(!block.cache_control, 'Thinking blocks take no cache_control');
  if (type === 'tool_use') {
    demand(/^[\w-]+$/.test(block.id), 'tool_use.id does not match the pattern');
    demand(block.input?.constructor === Object, 'tool_use.input must be an object');
  }
  if (type === 'tool_result') {
    demand(!block.is_error || block.content.length > 0, 'An error result cannot be empty');
    if (Array.isArray(block.content)) block.content.forEach(checkBlock);
  }
}

function check(body) {
  const { messages, tools = [] } = body;
  demand(body.max_tokens > 0, 'max_tokens is required');
  demand(messages.at(-1)?.role === 'user', 'The conversation must end with a user message');
  checkTools(tools, 'input_schema');
  const blocks = blocksOf(body);
  blocks.forEach(checkBlock);
  const markers = [body, ...tools, ...blocks].filter((block) => block.cache_control);
  demand(markers.length <= 4, 'At most 4 blocks may have cache_control');
  const ids = idsOf(blocks, 'tool_use', 'id');
  demand(new Set(ids).size === ids.length, 'tool_use ids must be unique');
  messages.forEach(({ content }, index) => {
    demand(content.length > 0, 'Messages must have non-empty content');
    demand(!content.at(-1).type.endsWith('thinking'), 'A message cannot end with thinking');
    if (content.some(({ type }) => type.endsWith('thinking'))) {
      demand(content[0].type.endsWith('thinking'), 'A message with thinking must begin with it');
    }
    const calls = idsOf(messages[index - 1]?.content ?? [], 'tool_use', 'id').sort();
    for (const results of [content, content.slice(0, calls.length)]) {
      const answered = idsOf(results, 'tool_result', 'tool_use_id').sort();
      demand(`${calls}` === `${answered}`, 'Each tool_use needs its tool_result first in the next message');
    }
  });
}

/** A token for each block. A marker writes its prefix, and reads the longest that was written within the lookback. */
function cacheUsage(cache, body) {
  const blocks = blocksOf(body);
  let prefix = JSON.stringify(body.tools ?? []);
  const prefixes = blocks.map((block) => {
    prefix = sign(prefix + JSON.stringify({ ...block, cache_control: undefined }));
    return prefix;
  });
  const marked = blocks.flatMap((block, index) => (block.cache_control ? [index] : []));
  const inReach = (index) => marked.some((mark) => index <= mark && mark - index < LOOKBACK);
  const read = prefixes.findLastIndex((prefix, index) => cache.has(prefix) && inReach(index)) + 1;
  for (const mark of marked) cache.add(prefixes[mark]);
  const cached = (marked.at(-1) ?? -1) + 1;
  return {
    input_tokens: blocks.length - cached,
    cache_read_input_tokens: read,
    cache_creation_input_tokens: cached - read,
  };
}

export function anthropicApi() {
  const cache = new Set();
  const error = ({ type = 'api_error', message = 'Failed' }) => ({ type: 'error', error: { type, message } });
  return {
    check,
    error,
    badKey: { type: 'authentication_error' },
    overload: error({ type: 'overloaded_error', message: 'Overloaded' }),
    frames(reply, body, serial) {
      const usage = { ...cacheUsage(cache, body), output_tokens: 1 };
      const content = [
        {
          type: 'message_start',
          message: { id: `msg_${serial}`, role: 'assistant', model: body.model, usage },
        },
      ];
      let index = 0;
      const block = (content_block, deltas = []) =>
        content.push(
          { type: 'content_block_start', index, content_block },
          ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
          { type: 'content_block_stop', index: index++ },
        );
      if (reply.reasoning) {
        block({ type: 'thinking', thinking: '' }, [
          ...words(reply.reasoning).map((thinking) => ({ type: 'thinking_delta', thinking })),
          { type: 'signature_delta', signature: sign(reply.reasoning) },
        ]);
      }
      if (reply.redacted) block({ type: 'redacted_thinking', data: sign('redacted') });
      if (reply.text) {
        block(
          { type: 'text', text: '' },
          words(reply.text).map((text) => ({ type: 'text_delta', text })),
        );
      }
      for (const { id, name, json } of callsOf(reply, serial)) {
        block({ type: 'tool_use', id, name, input: {} }, [{ type: 'input_json_delta', partial_json: json }]);
      }
      const stop_reason =
        { length: 'max_tokens', refusal: 'refusal' }[reply.finish] ?? (reply.calls ? 'tool_use' : 'end_turn');
      const end = [
        { type: 'message_delta', delta: { stop_reason, stop_sequence: null }, usage: { output_tokens: 7 } },
        { type: 'message_stop' },
      ];
      return { content, end };
    },
  };
}
