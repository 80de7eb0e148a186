import { readFileSync } from 'node:fs';
import { defineConfig, type Options } from 'tsup';

export const inspectorPage: Options = {
  entry: ['src/host/inspector/page/main.tsx', 'src/host/inspector/page/main.css'],
  outDir: 'dist/inspector-page',
  tsconfig: 'src/host/inspector/page/tsconfig.json',
  format: 'esm',
  platform: 'browser',
  target: 'es2024',
  minify: true,
  banner: { js: `/*! Includes Preact.\n${readFileSync('node_modules/preact/LICENSE', 'utf8')}*/` },
};

const library: Options = {
  entry: {
    cli: 'src/host/main.ts',
    index: 'src/index.ts',
    config: 'src/host/config.ts',
    inspector: 'src/host/inspector/index.ts',
    testing: 'src/testing/index.ts',
    otel: 'src/telemetry/otel.ts',
    'ai-sdk': 'src/host/ai-sdk/index.ts',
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
  // The two are built at the same time.
  clean: ['!inspector-page/**'],
  removeNodeProtocol: false,
};

export default defineConfig([library, inspectorPage]);
