import { expect, test } from 'vitest';
import { world } from '../harness.js';

test('50 messages within 100 ms, to a model that takes 150 ms, are all answered in two requests', async () => {
  const w = await world([], {
    async fallback({ addedText }) {
      await new Promise((resume) => w.clock.after(150, resume));
      return `Seen: ${addedText.match(/(?<=build-)\d+/g).join(' ')}`;
    },
  });
  const builds = Array.from({ length: 50 }, (_, index) => index + 1);
  for (const build of builds) {
    await w.say('general', `Is build-${build} green?`, { author: `user${build}` });
    await w.clock.advance(2);
  }
  await w.clock.advance(60_000);

  expect(w.requests).toHaveLength(2);
  expect(w.posts()).toEqual(['general: Seen: 1', `general: Seen: ${builds.slice(1).join(' ')}`]);
});
