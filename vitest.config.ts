import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const source = (path: string) => fileURLToPath(new URL(`src/${path}`, import.meta.url));

export default defineConfig({
  // Tests import the package by the names that users do.
  resolve: {
    alias: [
      { find: /^earshot$/, replacement: source('index.ts') },
      { find: /^earshot\/testing$/, replacement: source('testing/index.ts') },
      { find: /^earshot\/(\w+)$/, replacement: source('servers/$1/index.ts') },
    ],
  },
  test: {
    testTimeout: 20_000,
    projects: [
      { extends: true, test: { name: 'native', include: ['test/**/*.test.ts'] } },
      {
        extends: true,
        test: { name: 'xml', include: ['test/scenarios/**/*.test.ts'], env: { TOOL_MODE: 'xml' } },
      },
    ],
  },
});
