// In the `postgres` project, a manual clock lets the watched stores finish before, between and after its timers.
import { vi } from 'vitest';

vi.mock('../../src/testing/settle.js', async (original) => {
  const real = await original();
  const { awaitStores } = await import('./on-postgres.js');
  return {
    ...real,
    async settle() {
      do await real.settle();
      while (await awaitStores());
    },
  };
});
