import { open, rm } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { parseArgs } from 'node:util';
import { failure } from '../core/errors.js';
import { plural, printable } from '../core/text.js';
import { exportLines } from '../operator/export.js';
import type { Command } from './command.js';
import { chooseConversation, reading, STORE_HELP, STORE_OPTIONS } from './store-options.js';

const LINES_PER_NOTE = 10_000;

export const exportCommand: Command = {
  summary: 'Write a conversation out as JSON Lines',
  help: `Usage: earshot export --store <where> [--out <file>] [options]

Writes one conversation with all its branches, as it is at this moment, for "earshot import".
It only reads, so it works beside a running host.

Options:
${STORE_HELP}
  --conversation <key>  Which one (default: the main conversation)
  --out <file>          A new file to write, which is removed if the export fails (default: stdout)
  --json                With --out, print the result as JSON`,

  async run(args, { signal, stdout, print, note }) {
    const { values } = parseArgs({ args, options: { ...STORE_OPTIONS, out: { type: 'string' } } });
    await reading(values, signal, async (reader) => {
      const conversation = await chooseConversation(reader, values);
      const rows = conversation.watermarks.end;
      async function* lines() {
        let count = 0;
        for await (const line of exportLines(conversation, async () => rows)) {
          // Its escapes are JSON's too, so the line means the same.
          yield printable(line);
          if (++count % LINES_PER_NOTE === 0)
            note(`Wrote ${count} lines of a conversation with ${rows} rows.`);
        }
      }
      const { out } = values;
      if (out === undefined) return toPipe(lines(), stdout, signal);
      await toFile(lines(), out, signal);
      print(values.json ? JSON.stringify({ rows, file: out }) : `Exported ${plural(rows, 'row')} to ${out}.`);
    });
  },
};

async function toPipe(
  lines: AsyncIterable<string>,
  stdout: NodeJS.WriteStream,
  signal: AbortSignal,
): Promise<void> {
  // A write that fails also aborts the signal, so only the stream's own error tells a full disk from a closed pipe.
  let broken: NodeJS.ErrnoException | undefined;
  stdout.once('error', (error) => {
    broken = error;
  });
  await pipeline(lines, stdout, { signal, end: false }).catch((error) => {
    if (broken?.code !== 'EPIPE') throw broken ?? error;
  });
}

async function toFile(lines: AsyncIterable<string>, path: string, signal: AbortSignal): Promise<void> {
  const file = await open(path, 'wx', 0o600).catch((error) => {
    throw failure(
      'invalid-option',
      'Nothing was exported. Give --out a file that does not exist yet, in a folder that does',
      error,
    );
  });
  try {
    await pipeline(lines, file.createWriteStream({ flush: true }), { signal });
  } catch (error) {
    await rm(path, { force: true });
    throw error;
  }
}
