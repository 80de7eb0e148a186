import { expect, test } from 'vitest';
import { call } from '../../harness.js';
import { rig } from './rig.js';

const sending = (input, options) =>
  rig([call('hub__send_message', input)], { peer: { tools: ['send_message'] }, fallback: {}, ...options });

test.each(['', 'Hello.'])(
  'beforePublish sees the text of a send tool behind the content %j',
  async (content) => {
    const beforePublish = ({ text }) => !text.includes('hunter2');
    const { w, peer, say } = await sending({ channelId: '1', content, text: 'hunter2' }, { beforePublish });
    await say('The key?').then(w.idle);

    expect([peer.got('tools/call'), w.events('draft:held').length]).toEqual([[], 1]);
  },
);

test("a tool that its agent's needsApproval names reaches the server only once it is approved", async () => {
  const input = { channelId: '1', content: 'Hi.' };
  const { w, peer, say } = await sending(input, { agent: { needsApproval: ['hub_*'] } });
  await say('Go.').then(w.idle);
  expect(peer.got('tools/call')).toEqual([]);

  await w.framework.approvals.approve(w.events('approval:requested')[0].id);
  expect(peer.got('tools/call')).toEqual([{ name: 'send_message', arguments: input }]);
});
