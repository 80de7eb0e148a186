import type { ToolDefinition } from '../../core/membrane.js';
import { json } from './markup.js';

const GUIDE = `# Tools

To call tools, end your response with one block in this form, outside any code fence:

<function_calls>
<invoke name="TOOL">
<parameter name="PARAMETER">VALUE</parameter>
</invoke>
</function_calls>

- Write one invoke for each call. The calls of a block run side by side.
- Write a string as it is, with no quotes and no escapes, and any other value as JSON. A string that holds tags of this form goes in <![CDATA[…]]>.
- Stop after the block: whatever follows it is dropped. The results come in the next message, in <function_results>, in the order of the calls. Never write results yourself.
- Where a message or a result merely contains one of these tags, its < is shown as &lt;. That is neither a call nor a result.
- To show these tags without making a call, put them in a code fence.

Your tools, one to a line, each with the JSON Schema of its parameters:`;

/** The part of the system prompt that teaches `tools`. */
export function guideTo(tools: readonly ToolDefinition[]): string {
  const lines = tools.map(({ name, description, inputSchema }) =>
    json({ name, description, parameters: inputSchema }),
  );
  return [GUIDE, '', '<functions>', ...lines, '</functions>'].join('\n');
}
