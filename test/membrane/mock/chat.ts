import { callsOf, checkTools, demand, IMAGE_URL, openAiErrors, words } from './wire.js';

/** A model named `gemini…` signs its tool calls and wants the signatures back. */
const signs = (body) => body.model.startsWith('gemini');

function check(body) {
  demand(body.tools?.length !== 0, 'tools cannot be an empty array');
  checkTools(body.tools?.map((tool) => tool.function) ?? [], 'parameters');
  const open = new Set();
  for (const { role, content, tool_calls = [], tool_call_id } of body.messages) {
    if (role === 'tool') demand(open.delete(tool_call_id), 'A tool message must answer a preceding call');
    else demand(open.size === 0, 'tool_calls must be followed by a tool message for each');
    demand(content?.length > 0 || tool_calls.length > 0, 'A message needs content or tool_calls');
    for (const part of Array.isArray(content) ? content : []) {
      demand(part.type === 'text' || role === 'user', 'Only user messages may hold images and files');
      if (part.type === 'image_url') demand(IMAGE_URL.test(part.image_url.url), 'Unsupported image');
    }
    for (const call of tool_calls) {
      demand(call.id.length <= 40, 'A tool call id has at most 40 characters');
      const signature = call.extra_content?.google?.thought_signature;
      demand(!signs(body) || signature, 'Function call is missing a thought_signature');
      open.add(call.id);
    }
  }
  demand(open.size === 0, 'tool_calls must be followed by a tool message for each');
}

export const chatApi = () => ({
  ...openAiErrors,
  check,
  overload: openAiErrors.error({ type: 'server_error', message: 'The server had an error' }),
  frames(reply, body, serial) {
    const head = { id: `chatcmpl-${serial}`, object: 'chat.completion.chunk', created: 1, model: body.model };
    const chunk = (delta, finish_reason = null) => ({
      ...head,
      choices: [{ index: 0, delta, finish_reason }],
    });
    const content = [
      chunk({ role: 'assistant', content: '' }),
      ...words(reply.reasoning).map((word) => chunk({ reasoning_content: word })),
      ...words(reply.text).map((word) =>
        chunk({ [reply.finish === 'refusal' ? 'refusal' : 'content']: word }),
      ),
      ...callsOf(reply, serial).flatMap(({ id, name, json }, index) => {
        const extra_content = signs(body) ? { google: { thought_signature: `signed-${id}` } } : undefined;
        return [
          chunk({
            tool_calls: [{ index, id, type: 'function', function: { name, arguments: '' }, extra_content }],
          }),
          chunk({ tool_calls: [{ index, function: { arguments: json } }] }),
        ];
      }),
    ];
    const usage = { prompt_tokens: 100, completion_tokens: 7, prompt_tokens_details: { cached_tokens: 60 } };
    const end = [
      chunk({}, reply.finish === 'length' ? 'length' : reply.calls ? 'tool_calls' : 'stop'),
      ...(body.stream_options?.include_usage ? [{ ...head, choices: [], usage }] : []),
      { raw: '[DONE]' },
    ];
    return { content, end };
  },
});
