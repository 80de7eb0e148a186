import { defineConfig } from 'tsup';

export default defineConfig({
  entry: {
    cli: 'src/host/main.ts',
    index: 'src/index.ts',
    config: 'src/host/config.ts',
    inspector: 'src/host/inspector/index.ts',
    testing: 'src/testing/index.ts',
    mcpl: 'src/servers/mcpl/index.ts',
    irc: 'src/servers/irc/index.ts',
    discord: 'src/servers/discord/index.ts',
    postgres: 'src/store/postgres/index.ts',
    terminal: 'src/servers/terminal/index.ts',
  },
  // The providers are the user's own.
  external: [/^@ai-sdk\//],
  format: 'esm',
  target: 'node26',
  clean: true,
  removeNodeProtocol: false,
});
