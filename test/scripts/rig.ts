import { tool } from 'earshot';
import { z } from 'zod';
import { call, world } from '../harness.js';

export const code = (input, more) => call('code_execution', input, more);
export const run = (source, more) => code({ action: 'run', code: source }, more);
export const background = (source, more) => code({ action: 'run', code: source, background: true }, more);
export const wait = (more) => code({ action: 'wait' }, more);

const echo = tool({
  name: 'echo',
  description: 'Returns its value.',
  input: z.object({ value: z.unknown().optional() }),
  run: ({ value }) => value,
});

/** A world whose agent has `code_execution` and `echo`. `w.run` runs a script as an operator, for its result. */
export async function scripting(script = [], { agent, tools = [], ...options } = {}) {
  const w = await world(script, {
    ...options,
    tools: [echo, ...tools],
    agent: { enableTools: ['code_execution', 'sleep'], ...agent },
  });
  const operate = async (input, as) => {
    const { content, ...result } = await w.framework.executeToolCall('helper', 'code_execution', input, as);
    return { text: content[0].text, ...result };
  };
  return Object.assign(w, {
    operate,
    run: (source, as) => operate({ action: 'run', code: source }, as),
    /** Resolves on the next event of this name that passes `test`. */
    next: (name, test = () => true) =>
      new Promise((resolve) => w.framework.on(name, (event) => test(event) && resolve(event))),
  });
}
