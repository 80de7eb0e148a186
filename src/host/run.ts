import { clearLine, cursorTo } from 'node:readline';
import { parseArgs } from 'node:util';
import { failure } from '../core/errors.js';
import { type Command, UsageError } from './command.js';
import { loadConfig } from './config-file.js';
import { startInspector } from './inspector/index.js';
import { untilAborted, withFramework } from './run-framework.js';

const HOUR_MS = 3_600_000;

export const run: Command = {
  summary: 'Start a host from its config module, with the inspector',
  help: `Usage: earshot run [config] [--port <number>] [--no-inspector] [--json]

Starts the host that [config] describes: a module, or a folder with an earshot.config.mts,
.ts, .mjs or .js (default: this folder). It runs in that folder, with the .env that is there.
SIGINT or SIGTERM stops it cleanly, and a second one ends it at once.

Options:
  --port <number>  The inspector's port, on loopback (default: any that is free)
  --no-inspector   Do not serve the inspector
  --json           Once it runs, print its agents, process id and inspector as a line of JSON`,

  async run(args, { signal: asked, stdout, print, note }) {
    const { values, positionals } = parseArgs({
      args,
      allowPositionals: true,
      options: { port: { type: 'string' }, 'no-inspector': { type: 'boolean' }, json: { type: 'boolean' } },
    });
    if (positionals.length > 1) throw new UsageError('Name one config at most.');
    if (values.port !== undefined && values['no-inspector'])
      throw new UsageError("--port is the inspector's, so it does not go with --no-inspector.");
    const port = portOf(values.port);
    const config = await loadConfig(positionals[0]);
    const own = new AbortController();
    const signal = AbortSignal.any([asked, own.signal]);
    const stop = () => own.abort();

    await withFramework(config, 'Stop it first, or choose another storePath.', async (framework) => {
      await using cleanup = new AsyncDisposableStack();
      // An idle framework has no timer or socket that would keep the process alive.
      cleanup.use(setInterval(() => {}, HOUR_MS));
      // Before the start, so that a port in use is refused before any chat is joined.
      const inspector = values['no-inspector'] ? undefined : await startInspector(framework, { port });
      cleanup.defer(async () => inspector?.close());
      cleanup.defer(stop);
      if (!signal.aborted) await untilAborted(signal, framework.start());
      if (signal.aborted) return;

      const agents = config.agents.map(({ name }) => name);
      // A terminal server may have drawn its prompt by now.
      if (stdout.isTTY) {
        cursorTo(stdout, 0);
        clearLine(stdout, 0);
      }
      print(
        values.json
          ? JSON.stringify({ agents, pid: process.pid, inspector: inspector?.url ?? null })
          : `Running ${agents.join(', ')}. Ctrl-C stops it.${inspector ? `\nInspector: ${inspector.url}` : ''}`,
      );
      const hook = Promise.try(() => config.onStart?.(framework, { signal, stop })).then(
        () => new Promise(() => {}),
        (error) =>
          Promise.reject(failure('invalid-option', 'The host stopped, because onStart threw', error)),
      );
      await untilAborted(signal, hook);
      note('Stopping. Press Ctrl-C again to end it at once.');
    });
  },
};

function portOf(given: string | undefined): number | undefined {
  if (given === undefined) return undefined;
  if (!/^\d+$/.test(given) || Number(given) > 65_535)
    throw new UsageError('--port takes a number from 0 to 65535.');
  return Number(given);
}
