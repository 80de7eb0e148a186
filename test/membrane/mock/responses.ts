import { callsOf, checkTools, demand, IMAGE_URL, openAiErrors, words } from './wire.js';

/** Nothing is stored here, as if every item had expired. */
function check({ input, tools = [] }) {
  checkTools(tools, 'parameters');
  const open = new Set();
  input.forEach((item, index) => {
    demand(item.type !== 'item_reference', 'Item not found');
    if (item.type === 'reasoning') {
      demand(item.encrypted_content?.startsWith('sealed-'), 'Reasoning needs its encrypted_content');
      demand(!item.id || input[index + 1]?.id, 'Reasoning was provided without its required following item');
    }
    if (item.type === 'function_call') open.add(item.call_id);
    if (item.type === 'function_call_output')
      demand(open.delete(item.call_id), 'No tool call found for an output');
    for (const part of [item.content, item.output].filter(Array.isArray).flat()) {
      if (part.type === 'input_image') demand(IMAGE_URL.test(part.image_url), 'Unsupported image');
      if (part.type === 'input_file') demand(part.filename, 'file_data needs a filename');
    }
  });
  demand(open.size === 0, 'No tool output found for a function call');
}

export const responsesApi = () => ({
  ...openAiErrors,
  check,
  overload: {
    type: 'error',
    sequence_number: 9,
    ...openAiErrors.error({ type: 'server_error', code: 'server_error' }),
  },
  frames(reply, body, serial) {
    const response = { id: `resp_${serial}`, created_at: 1, model: body.model };
    const content = [{ type: 'response.created', response }];
    let output_index = 0;
    const item = (item, events, done = {}) =>
      content.push(
        { type: 'response.output_item.added', output_index, item },
        ...events.map((event) => ({ item_id: item.id, output_index, ...event })),
        { type: 'response.output_item.done', output_index: output_index++, item: { ...item, ...done } },
      );
    if (reply.reasoning) {
      const summary = (type, delta) => ({
        type: `response.reasoning_summary_${type}`,
        summary_index: 0,
        delta,
      });
      const sealed = body.include?.includes('reasoning.encrypted_content');
      item(
        { type: 'reasoning', id: `rs_${serial}` },
        [
          summary('part.added'),
          ...words(reply.reasoning).map((word) => summary('text.delta', word)),
          summary('part.done'),
        ],
        { encrypted_content: sealed ? `sealed-${serial}` : null },
      );
    }
    if (reply.text) {
      const type = reply.finish === 'refusal' ? 'response.refusal.delta' : 'response.output_text.delta';
      item(
        { type: 'message', id: `msg_${serial}` },
        words(reply.text).map((delta) => ({ type, content_index: 0, delta })),
      );
    }
    for (const { id, name, json } of callsOf(reply, serial)) {
      item(
        { type: 'function_call', id: `fc_${id}`, call_id: id, name, arguments: '' },
        [{ type: 'response.function_call_arguments.delta', delta: json }],
        { arguments: json, status: 'completed' },
      );
    }
    const usage = { input_tokens: 100, output_tokens: 7, input_tokens_details: { cached_tokens: 60 } };
    const incomplete_details = reply.finish === 'length' ? { reason: 'max_output_tokens' } : null;
    const type = incomplete_details ? 'response.incomplete' : 'response.completed';
    return { content, end: [{ type, response: { ...response, usage, incomplete_details } }] };
  },
});
