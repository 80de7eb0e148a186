import { createRequire } from 'node:module';
import { messageOf } from '../core/errors.js';
import { printable } from '../core/text.js';
import { chat } from './chat.js';
import { type Command, type Surroundings, UsageError } from './command.js';
import { explain } from './explain.js';
import { exportCommand } from './export.js';
import { importCommand } from './import.js';
import { init } from './init.js';
import { inspect } from './inspect.js';
import { move } from './move.js';
import { run } from './run.js';

const COMMANDS = new Map<string, Command>([
  ['init', init],
  ['run', run],
  ['chat', chat],
  ['inspect', inspect],
  ['explain', explain],
  ['export', exportCommand],
  ['import', importCommand],
  ['move', move],
]);

const EXIT = { done: 0, failed: 1, usage: 2, stopped: 130 };

const HELP = `Usage: earshot <command> [options]

Commands:
${[...COMMANDS].map(([name, { summary }]) => `  ${name.padEnd(10)}${summary}`).join('\n')}

Run "earshot <command> --help" for its options, and "earshot --version" for the version.
Exit codes: 0 done, 1 refused or failed, 2 a wrong command line, 130 stopped.`;

const asksForHelp = (arg: string | undefined) => arg === '--help' || arg === '-h';

const isUsage = (error: unknown) =>
  error instanceof UsageError ||
  (error instanceof TypeError && 'code' in error && String(error.code).startsWith('ERR_PARSE_ARGS'));

/** Runs one command line, and returns its exit code. */
export async function runCli([name, ...args]: string[], surroundings: Surroundings): Promise<number> {
  const { print, note, signal } = surroundings;
  const command = COMMANDS.get(name ?? '');
  if (asksForHelp(name) || (command && args.some(asksForHelp))) {
    print(command?.help ?? HELP);
    return EXIT.done;
  }
  if ((command ? args : [name]).includes('--version')) {
    print(createRequire(import.meta.url)('earshot/package.json').version);
    return EXIT.done;
  }
  if (!command) {
    note(name === undefined ? HELP : `earshot: There is no such command.\n\n${HELP}`);
    return EXIT.usage;
  }
  try {
    await command.run(args, surroundings);
    return EXIT.done;
  } catch (error) {
    note(`earshot ${name}: ${printable(messageOf(error))}`);
    if (!isUsage(error)) return signal.aborted ? EXIT.stopped : EXIT.failed;
    note(`Run "earshot ${name} --help" for its options.`);
    return EXIT.usage;
  }
}
