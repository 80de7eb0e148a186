import { defineConfig } from 'tsup';

/** One file runs several times faster than the sources do under a test runner. */
export default defineConfig({
  entry: ['test/simulation/main.ts'],
  outDir: 'node_modules/.cache/simulation',
  format: 'esm',
  target: 'node26',
  removeNodeProtocol: false,
  silent: true,
  external: ['fast-check'],
  esbuildOptions(options) {
    options.alias = { earshot: './src/index.ts', 'earshot/testing': './src/testing/index.ts' };
  },
  outExtension: () => ({ js: '.mjs' }),
});
