import { fileURLToPath } from 'node:url';
import { defaultExclude, defineConfig } from 'vitest/config';
import { binaries } from './test/postgres/server.js';

const source = (path: string) => fileURLToPath(new URL(`src/${path}`, import.meta.url));

/** Without PostgreSQL only the test that says so is run. */
const postgres = binaries
  ? {
      include: [
        'test/postgres/**/*.test.ts',
        'test/store/{contract,history,snapshot}.test.ts',
        'test/host/store-commands.test.ts',
        'test/scenarios/**/*.test.ts',
      ],
      globalSetup: 'test/postgres/setup.ts',
      setupFiles: 'test/scenarios/patient-clock.ts',
      env: { STORE: 'postgres' },
      testTimeout: 60_000,
    }
  : { include: ['test/postgres/server.test.ts'] };

export default defineConfig({
  // Tests import the package by the names that users do.
  resolve: {
    alias: [
      { find: /^earshot$/, replacement: source('index.ts') },
      { find: /^earshot\/otel$/, replacement: source('telemetry/otel.ts') },
      { find: /^earshot\/ai-sdk$/, replacement: source('host/ai-sdk/index.ts') },
      { find: /^earshot\/testing$/, replacement: source('testing/index.ts') },
      { find: /^earshot\/inspector$/, replacement: source('host/inspector/index.ts') },
      { find: /^earshot\/config$/, replacement: source('host/config.ts') },
      { find: /^earshot\/postgres$/, replacement: source('store/postgres/index.ts') },
      { find: /^earshot\/(\w+)$/, replacement: source('servers/$1/index.ts') },
    ],
  },
  test: {
    testTimeout: 20_000,
    projects: [
      {
        extends: true,
        test: {
          name: 'native',
          include: ['test/**/*.test.ts'],
          exclude: [...defaultExclude, 'test/postgres/**'],
        },
      },
      { extends: true, test: { name: 'postgres', ...postgres } },
      {
        extends: true,
        test: { name: 'xml', include: ['test/scenarios/**/*.test.ts'], env: { TOOL_MODE: 'xml' } },
      },
    ],
  },
});
