import { checkRequest } from '../src/testing/check-request.js';

const DELTA = 7;

const text = (text) => ({ type: 'text', text });

/**
 * Makes a `MockMembrane` play a model that knows only text, for use behind `xmlToolMembrane`. The mock gets each
 * request as a native one, and its calls go out as XML. It shares no code with the wrapper, so each checks the other.
 */
export function asXmlModel(membrane) {
  return {
    model: membrane.model,
    stream(request) {
      try {
        return written(membrane.stream(native(request)));
      } catch (violation) {
        // As in the mock: to the runtime a throw is only a failed turn, but an unhandled rejection fails the test.
        membrane.violations.push(violation);
        void Promise.reject(violation);
        throw violation;
      }
    },
  };
}

function native(request) {
  const problems = checkRequest(request);
  if (request.tools.length > 0) problems.push('it has native tools');
  if (
    request.messages.some(
      ({ role, content }) => role === 'tool' || content.some(({ type }) => /^tool/.test(type)),
    )
  )
    problems.push('it has native calls or results');
  if (problems.length > 0)
    throw new Error(`A text-only model would reject the request: ${problems.join('; ')}.`);

  let count = 0;
  let awaited = [];
  const { system, tools } = readSystem(request.system);
  const messages = request.messages.map(({ role, content }) => {
    if (role === 'assistant') {
      const read = readResponse(content, tools, () => `call_${++count}`);
      awaited = read.filter(({ type }) => type === 'tool-call');
      return { role, content: read };
    }
    return content[0].text?.startsWith('<function_results>')
      ? { role: 'tool', content: readResults(content, awaited) }
      : { role, content: content.map(restored) };
  });
  return { ...request, system, tools, messages };
}

function readSystem(prompt) {
  const [, system = '', list] =
    /^(?:(.*)\n\n)?# Tools\n.*\n<functions>\n(.*)\n<\/functions>$/s.exec(prompt) ?? [];
  if (list === undefined) return { system: prompt, tools: [] };
  const tools = list.split('\n').map((line) => {
    const { name, description, parameters } = JSON.parse(line);
    return { name, description, inputSchema: parameters };
  });
  return { system, tools };
}

const CALLS = /^\n?<function_calls>\n(.*)\n<\/function_calls>$/s;
const PARTS =
  /<invoke name="([^"]*)">|<parameter name="([^"]*)">(?:((?:<!\[CDATA\[.*?\]\]>)+)|(.*?))<\/parameter>/gs;

function readResponse(content, tools, freshId) {
  const block = CALLS.exec(content.at(-1).text)?.[1];
  if (block === undefined) return content;
  const calls = [];
  for (const [, name, key, sections, plain] of block.matchAll(PARTS)) {
    if (name !== undefined) {
      calls.push({ type: 'tool-call', id: freshId(), name, input: {} });
      continue;
    }
    const call = calls.at(-1);
    const schema = tools.find((tool) => tool.name === call.name)?.inputSchema.properties?.[key];
    call.input[key] = sections?.replace(/<!\[CDATA\[(.*?)\]\]>/gs, '$1') ?? readValue(plain, schema);
  }
  return [...content.slice(0, -1), ...calls];
}

function readValue(value, schema) {
  try {
    return schema?.type === 'string' ? value : JSON.parse(value);
  } catch {
    return value;
  }
}

function readResults(content, calls) {
  const results = [];
  for (const block of content) {
    const parts = block.type === 'text' ? block.text.split(/\n?(<\/?function_results?\b[^>]*>)\n?/) : [block];
    for (const part of parts) {
      if (typeof part !== 'string') results.at(-1).content.push(part);
      else if (/^<function_result\b/.test(part)) {
        const { id, name } = calls[results.length] ?? {};
        if (!part.includes(` name="${name}"`)) throw new Error(`${part} does not answer a call of ${name}.`);
        results.push({ type: 'tool-result', id, content: [], isError: part.includes(' error="true"') });
      } else if (part && !/^<\/?function_result/.test(part))
        results.at(-1).content.push(restored(text(part)));
    }
  }
  return results;
}

/** Other people's text as they wrote it, once it is known to hold no live tag. */
function restored(block) {
  if (block.type !== 'text') return block;
  if (/<\/?(function_calls|function_results?|invoke)\b|<parameter\s|<\/parameter>/i.test(block.text))
    throw new Error(`Somebody else's text could pass for markup: ${block.text}`);
  return text(
    block.text.replace(/&(lt;|amp;(?:amp;)*lt;)(?=\/?(?:function_|invoke|parameter|\w*$))/gi, (_, entity) =>
      entity === 'lt;' ? '<' : `&${entity.slice(4)}`,
    ),
  );
}

/** Prose keeps the deltas that the script gave it. */
async function* written(events) {
  let open = false;
  for await (const event of events) {
    if (event.type === 'tool-call') {
      yield* deltas(`${open ? '' : '<function_calls>\n'}${invoke(event)}\n`);
      open = true;
    } else if (event.type === 'finish') {
      if (open) yield* deltas('</function_calls>');
      yield event.reason === 'tool-calls' ? { ...event, reason: 'stop' } : event;
    } else yield event;
  }
}

function invoke({ name, input }) {
  const entries = typeof input === 'object' && input !== null ? Object.entries(input) : [];
  const parameters = entries
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => `  <parameter name="${key}">${writeValue(value)}</parameter>\n`);
  return `<invoke name="${name}">\n${parameters.join('')}</invoke>`;
}

function writeValue(value) {
  if (typeof value === 'number') return String(value).replace('Infinity', '1e999');
  const plain = typeof value === 'string' ? value : JSON.stringify(value);
  return plain.includes('<') ? `<![CDATA[${plain.split(']]>').join(']]]]><![CDATA[>')}]]>` : plain;
}

function* deltas(markup) {
  for (let at = 0; at < markup.length; at += DELTA) yield text(markup.slice(at, at + DELTA));
}
