import { expect, test } from 'vitest';
import { call, skip } from '../harness.js';
import { cluster } from './cluster.js';

test('a process that does not hold a conversation sees its turn, and leaves it there', async () => {
  const c = await cluster([call('work'), 'Done.']);
  const { holder, other } = await c.busy();
  expect(await other.framework.inspect.conversation('helper')).toMatchObject({ turn: { place: '#general' } });
  expect((await other.framework.inspect.timeline('helper')).rows.at(-1).calls).toMatchObject([
    { name: 'work' },
  ]);
  await holder.framework.pause('helper');
  expect(await other.framework.inspect.agents()).toMatchObject([{ state: 'paused' }]);
  expect(c.events('turn:started')).toHaveLength(1);
});

test('a process that does not hold a conversation resends and discards its drafts', async () => {
  const c = await cluster(['One.', skip(), 'Two.', skip(), call('work'), {}]);
  for (const { chat } of c.all) chat.publish = () => ({ delivered: false });
  for (const text of ['First?', 'Second?']) {
    await c.a.say('general', text);
    await c.settle();
  }
  for (const { chat } of c.all) delete chat.publish;
  const { other } = await c.busy();
  const { drafts } = other.framework;
  const acting = Promise.all([drafts.resend('helper', 'd1'), drafts.discard('helper', 'd2')]);
  await c.settle();
  c.work.release();

  expect((await acting)[0]).toMatchObject({ outcome: 'delivered' });
  expect([c.posts(), await drafts.list('helper')]).toEqual([['general: One.'], []]);
});
