import { expect, test } from 'vitest';
import { skip, world } from '../harness.js';

test.each([
  ['says no', () => false, 'the host held it', []],
  ['throws', () => JSON.parse('{'), 'check of it failed', [/^beforePublish failed.*JSON/]],
  ['returns rubbish', () => 7, 'check of it failed', [/must return nothing, a boolean/]],
])(
  'when the last check %s, the agent and the host each learn what they need',
  async (_, hook, why, errors) => {
    const w = await world(['Hi.', skip()], { beforePublish: hook });
    await w.say('general', 'Go.').then(w.idle);

    expect(w.events('draft:held')).toMatchObject([
      { reason: 'withheld', detail: expect.stringContaining(why) },
    ]);
    expect(w.events('error').map(({ error }) => error.message)).toEqual(
      errors.map((says) => expect.stringMatching(says)),
    );
  },
);

test('text that was waiting for a check that the host has since removed is posted as it is', async () => {
  const w = await world(['Hi.'], { beforePublish: () => new Promise(() => {}) });
  await w.say('general', 'Go.').then(w.settle);
  await w.crash({ beforePublish: undefined }).then(w.idle);

  expect(w.posts()).toEqual(['general: Hi.']);
});
