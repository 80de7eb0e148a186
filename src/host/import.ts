import { open } from 'node:fs/promises';
import { addAbortSignal, type Readable } from 'node:stream';
import { parseArgs } from 'node:util';
import { EarshotError, failure } from '../core/errors.js';
import { plural, printable, quoted } from '../core/text.js';
import { validate } from '../core/validate.js';
import { checkConversation } from '../operator/conversation-key.js';
import { importOutsideHost } from '../operator/import-outside.js';
import { agentName } from '../options.js';
import { type Command, type Surroundings, UsageError } from './command.js';
import { agentsIn, changing, chooseAgent, listAgents, STORE_HELP, STORE_OPTIONS } from './store-options.js';

const MB_PER_NOTE = 4;

export const importCommand: Command = {
  summary: 'Fill an empty conversation from an export',
  help: `Usage: earshot import <file> --store <where> [options]

Fills an empty conversation from an export, wholly or not at all. With "-" it reads stdin.
It wakes nobody and sends nothing. The store must exist. It needs a folder's store to itself,
so stop that host first. On PostgreSQL, only the conversation must not be loaded by a host.

Options:
${STORE_HELP}, or none yet
  --conversation <key>  Which one (default: the main conversation)
  --json                Print the result as JSON`,

  async run(args, surroundings) {
    const { signal, stdin, print, note } = surroundings;
    const { values, positionals } = parseArgs({ args, allowPositionals: true, options: STORE_OPTIONS });
    const [path, ...more] = positionals;
    if (!path || path.includes('://') || more.length > 0)
      throw new UsageError('Name one file, or "-" for stdin, and give the store with --store.');
    const key = checkConversation(values.conversation);
    const named = validate(
      agentName.optional(),
      values.agent,
      'invalid-input',
      'Nothing was imported, since --agent is wrong',
    );
    const result = await changing(values, signal, async (reader) => {
      const agent = named ?? (await chooseAgent(reader.store, undefined));
      const agents = await agentsIn(reader.store);
      // It may be an agent that has heard nothing yet, so this is no refusal.
      if (agents.length > 0 && !agents.includes(agent))
        note(printable(`The store has no agent ${quoted(agent)} so far. ${listAgents(agents)}`));
      await using file = path === '-' ? undefined : await open(path).catch(unreadable);
      const source = noted(file?.createReadStream() ?? stdin, surroundings);
      return { agent, conversation: key, rows: await importOutsideHost(reader, agent, key, source) };
    }).catch((error) => {
      if (!(error instanceof EarshotError && error.code === 'store-locked')) throw error;
      throw new Error(
        'Nothing was imported, because a host is using that store or conversation. An import needs it to itself: ' +
          'stop the host first, or call history.import in it.',
      );
    });
    const into = `the conversation ${JSON.stringify(key)} of agent ${JSON.stringify(result.agent)}`;
    print(values.json ? JSON.stringify(result) : `Imported ${plural(result.rows, 'row')} into ${into}.`);
  },
};

function unreadable(error: unknown): never {
  throw failure('invalid-input', 'Nothing was imported, since the file could not be read', error);
}

async function* noted(input: Readable, { signal, note }: Surroundings): AsyncGenerator<Uint8Array> {
  let bytes = 0;
  let next = MB_PER_NOTE;
  try {
    for await (const chunk of addAbortSignal(signal, input)) {
      yield chunk;
      bytes += chunk.length;
      for (; bytes >= next * 1e6; next += MB_PER_NOTE) note(`Read ${next} MB.`);
    }
  } catch (error) {
    if (signal.aborted) throw new Error('Stopped. Nothing was imported.');
    unreadable(error);
  }
}
