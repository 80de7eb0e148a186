import { createInterface } from 'node:readline';
import { parseArgs } from 'node:util';
import { pino } from 'pino';
import { nextTick } from '../core/clock.js';
import { EarshotError, messageOf } from '../core/errors.js';
import { isBlank } from '../core/text.js';
import type { AgentFramework } from '../framework.js';
import { memoryStore } from '../store/memory.js';
import { ChatOutput } from './chat-output.js';
import { type Command, type Surroundings, UsageError } from './command.js';
import { loadConfig } from './config-file.js';
import { untilAborted, withFramework } from './run-framework.js';

/** The main conversation may have posts and wakes for channels that a chat has not joined. */
const OWN_CONVERSATION = 'terminal';

const IF_OWNED = 'Stop it first, or add --scratch to chat beside it with an empty history.';

export const chat: Command = {
  summary: 'Talk to an agent, in the terminal or from a pipe',
  help: `Usage: earshot chat [agent] [--config <path>] [--conversation <key>] [--scratch] [--servers] [--json]

Sends each line of input to [agent] (default: the config's first), and prints the answer as it is
written. It ends with its input, or with Ctrl-C. It does not call the config's onStart, and of
its servers it starts only those that have no channels. What is due elsewhere in the store waits.

Options:
  --config <path>       The config module, or its folder (default: this folder)
  --conversation <key>  A private history to talk in (default: "${OWN_CONVERSATION}", or with --servers the main one)
  --scratch             Use an empty store in memory, and leave the config's store alone
  --servers             Start the channel servers too, and take up what is due
  --json                Print each event of an answer as a line of JSON`,

  async run(args, surroundings) {
    const flag = { type: 'boolean' } as const;
    const text = { type: 'string' } as const;
    const { values, positionals } = parseArgs({
      args,
      allowPositionals: true,
      options: { config: text, conversation: text, scratch: flag, servers: flag, json: flag },
    });
    if (positionals.length > 1) throw new UsageError('Name one agent at most. Messages come from stdin.');
    const config = await loadConfig(values.config);
    const options = {
      ...config,
      ...(values.scratch && { store: memoryStore(), storePath: undefined, durability: undefined }),
      servers: config.servers?.filter((server) => values.servers || server.hasChannels === false),
      // Log lines would land in the middle of an answer, so the events are shown as notes.
      logger: config.logger ?? pino({ enabled: false }),
    };

    await withFramework(options, IF_OWNED, async (framework) => {
      const agent = positionals[0] ?? config.agents[0]?.name ?? '';
      const { servers = false, conversation = servers ? undefined : OWN_CONVERSATION } = values;
      // Refuses a wrong name before anything starts.
      await framework.getAgent(agent, conversation);
      const output = new ChatOutput(surroundings, agent, values.json);
      output.follow(framework);
      await untilAborted(surroundings.signal, framework.start({ dueWork: servers }));
      await converse({ framework, agent, conversation, output }, surroundings);
    });
  },
};

interface Chat {
  framework: AgentFramework;
  agent: string;
  conversation: string | undefined;
  output: ChatOutput;
}

async function converse(
  { framework, agent, conversation, output }: Chat,
  { stdin, stdout, signal: asked }: Surroundings,
): Promise<void> {
  const interactive = stdin.isTTY && output.forPerson;
  const left = new AbortController();
  const signal = AbortSignal.any([asked, left.signal]);
  if (interactive) output.note(`Talking to ${agent}. Ctrl-C leaves.`);
  using reader = createInterface({
    input: stdin,
    output: interactive ? stdout : undefined,
    prompt: 'you> ',
    crlfDelay: Infinity,
    signal,
  });
  let open = true;
  reader.on('SIGINT', () => left.abort());
  reader.on('close', () => {
    open = false;
  });
  const prompt = () => interactive && open && reader.prompt();

  prompt();
  for await (const line of reader) {
    const content = line.replace(/^\uFEFF/, '');
    try {
      if (!isBlank(content)) await output.answer(framework.stream(agent, content, { conversation, signal }));
    } catch (error) {
      if (signal.aborted) break;
      output.noteProviderReason(error);
      // A person can try again, but the later lines of a pipe may rest on this one.
      if (!interactive) throw error;
      output.note(messageOf(error));
    }
    prompt();
    // A model that answers at once would otherwise keep signals waiting for as long as there are lines.
    await nextTick();
  }
  if (interactive) stdout.write('\n');
  else if (signal.aborted) throw new EarshotError('aborted', 'Stopped before the end of the input.');
}
