import { expect, test } from 'vitest';
import { call, world } from '../harness.js';

test('no level of the log has what was said, by anyone', async () => {
  const fail = new Error('bad request', { cause: { body: 'secret' } });
  const w = await world([call('work', { note: 'secret' }, { text: '>>>#secret secret' }), { fail }], {
    fallback: 'secret',
  });
  w.work.release();
  w.chat.refuseNext();
  await w.say('general', 'secret', { context: 'secret' });
  await w.clock.advance(10_000);
  await w.chat.push('secret');
  await w.idle();

  expect(w.logs.map(({ msg }) => msg)).toEqual(expect.arrayContaining(['draft:held', 'speech', 'error']));
  expect(JSON.stringify(w.logs)).not.toContain('secret');
});

test.each([
  [['error'], ['error']],
  [[], []],
])('an error is logged as one only if nothing listens for it', async (deaf, lines) => {
  const w = await world([{ fail: new Error('bad request') }, 'Hi.'], { deaf });
  await w.say('general', 'Go.');
  await w.clock.advance(1000);

  expect(w.logs.filter(({ level }) => level >= 40).map(({ msg }) => msg)).toEqual(lines);
});
