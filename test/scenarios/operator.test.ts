import { tool } from 'earshot';
import { Latch } from 'earshot/testing';
import { expect, test } from 'vitest';
import { call, publish, skip, world } from '../harness.js';

const probe = (options) => tool({ name: 'probe', description: 'Probes.', run: () => 'probed', ...options });
const names = ({ tools }) => tools.map(({ name }) => name);
const hi = { channelId: '#random', content: 'Hi.' };

test('allowedTools hides a tool and refuses its call, and never takes skip_reply away', async () => {
  const w = await world([call('work'), publish(hi), call('probe'), skip()], {
    agent: { allowedTools: ['pro*'] },
    tools: [probe()],
  });
  await w.say('general', 'Go.');
  await w.idle();

  expect(names(w.requests[0])).toEqual(['probe', 'skip_reply']);
  expect(w.requests.slice(1).map(({ results }) => results[0].isError)).toEqual([true, true, false]);
  expect([w.runs, w.posts()]).toEqual([0, []]);
});

test.each([
  [{}, true],
  [{ enableTools: ['sleep'] }, false],
  [{ enableTools: ['tune_out'] }, true],
  [{ enableTools: ['sleep'], allowedTools: ['work'] }, true],
])('with %j, a call of sleep is an error: %s', async (agent, isError) => {
  const w = await world([call('sleep', { seconds: 60 })], { agent, fallback: skip() });
  await w.say('general', 'Go.');
  await w.idle();

  expect(names(w.requests[0]).includes('sleep')).toBe(!isError);
  expect(w.events('tool:finished')[0]).toMatchObject({ tool: 'sleep', isError });
});

test('allow is asked at each call, and knows of everybody who has been heard', async () => {
  const allow = ({ askedBy }) => askedBy.every(({ id }) => id === 'ada');
  const w = await world([call('probe'), call('work'), call('probe'), 'No.'], { tools: [probe({ allow })] });
  await w.say('general', 'Go.');
  await w.work.reached;
  await w.say('general', 'Again!', { author: 'bob' });
  w.work.release();
  await w.idle();

  expect([1, 3].map((n) => w.requests[n].results[0].isError)).toEqual([false, true]);
});

test("an operator's call is under the agent's permissions", async () => {
  const tools = [probe({ allow: ({ askedBy, context }) => askedBy[0]?.id === 'ada' && context === 7 })];
  const w = await world([], { agent: { allowedTools: ['probe'] }, tools });
  const run = (name, options) => w.framework.executeToolCall('helper', name, {}, options);

  expect(await run('work')).toMatchObject({ isError: true });
  expect(await run('probe')).toMatchObject({ isError: true });
  expect(await run('probe', { author: { id: 'ada', name: 'Ada' }, context: 7 })).toEqual({
    content: [{ type: 'text', text: 'probed' }],
    isError: false,
  });
});

test.each([
  ['an operator', [], (w) => w.framework.executeToolCall('helper', 'channel_publish', hi)],
  ['a one-off agent', [publish(hi), 'Told.'], (w) => w.framework.runEphemeral('helper', 'Tell them.')],
])('a post by %s answers nothing, and the agent does not see it', async (_, rounds, act) => {
  const hold = new Latch();
  const w = await world([call('work'), skip({}, { hold }), ...rounds, 'No news.']);
  await w.say('general', 'Go.');
  await w.work.reached;
  await w.say('random', 'Any news?');
  w.work.release();
  await hold.reached;
  await act(w);
  hold.release();
  await w.idle();

  expect(w.posts()).toEqual(['random: Hi.', 'random: No news.']);
  expect(w.drops()).toEqual([]);
  expect(w.requests.at(-1).text).not.toContain('Hi.');
  expect(w.requests.at(-1).continues).toBe(true);
});

test("an operator's post in a private conversation stays there, and speaks of no turn", async () => {
  const w = await world([skip()], { channels: ['random', { id: 'dm', label: 'dm', private: true }] });
  await w.say('dm', 'Hello.');
  await w.idle();
  const [{ conversation }] = w.events('turn:ended');
  const post = (input) => w.framework.executeToolCall('helper', 'channel_publish', input, { conversation });

  expect(await post(hi)).toMatchObject({ isError: true });
  expect((await post({ content: 'Psst.' })).content).toEqual([{ type: 'text', text: 'Delivered to #dm.' }]);
  expect(w.posts()).toEqual(['dm: Psst.']);
});

test.each([5, '', '~[oops', '~mian'])('the conversation %j is refused', async (conversation) => {
  const w = await world();
  const refusal = { code: 'invalid-input', message: expect.stringContaining('conversation') };

  await expect(w.framework.executeToolCall('helper', 'drafts', {}, { conversation })).rejects.toMatchObject(
    refusal,
  );
  await expect(w.framework.runEphemeral('helper', 'Go.', { conversation })).rejects.toMatchObject(refusal);
});

test.each([
  ['executeToolCall', 'signal'],
  ['executeToolCall', 'stop'],
  ['runEphemeral', 'signal'],
  ['runEphemeral', 'stop'],
])('%s is cut short by a %s', async (method, cause) => {
  const w = await world([call('work')]);
  const controller = new AbortController();
  const args = method === 'runEphemeral' ? ['Go.'] : ['work', {}];
  const running = w.framework[method]('helper', ...args, { signal: controller.signal });
  const rejected = expect(running).rejects.toThrow(/abort|stopping/);
  await w.work.reached;
  await (cause === 'stop' ? w.framework.stop() : controller.abort());

  await rejected;
});

test("a one-off agent has its own history, and only tools that leave the agent's state alone", async () => {
  const w = await world(['Noted.', 'One.', 'Two.'], { agent: { allowedTools: ['work', 'drafts', 'chan*'] } });
  await w.ask('The code is 1234.');
  const options = { systemPrompt: 'You count.', allowedTools: ['work', 'drafts', 'schedule'] };

  expect(await w.framework.runEphemeral('helper', 'First.')).toEqual({ text: 'One.' });
  expect(await w.framework.runEphemeral('helper', 'Second.', options)).toEqual({ text: 'Two.' });
  expect(names(w.requests[1])).toEqual(['channel_list', 'channel_publish', 'skip_reply', 'work']);
  expect(names(w.requests[2])).toEqual(['skip_reply', 'work']);
  expect(w.requests[2].system).toContain('You count.');
  expect(w.requests[2].text).not.toMatch(/1234|First/);
});

test('a tool can hand work to a one-off agent in the middle of a turn', async () => {
  const run = async () => (await w.framework.runEphemeral('helper', 'Count.', { allowedTools: [] })).text;
  const w = await world([call('probe'), 'Three.', 'It is three.'], { tools: [probe({ run })] });
  await w.say('general', 'Go.');
  await w.idle();

  expect(names(w.requests[1])).toEqual(['skip_reply']);
  expect(w.requests[2].results).toMatchObject([{ content: [{ text: 'Three.' }] }]);
  expect(w.posts()).toEqual(['general: It is three.']);
});

test('an aborted response posts nothing and is not tried again, and a waiting message gets its turn', async () => {
  const hold = new Latch();
  const w = await world([{ text: 'Half a', hold }, 'Hello.']);
  expect(await w.framework.abort('helper')).toBe(false);
  await w.say('general', 'Go.');
  await hold.reached;
  await w.say('random', 'Hi.');

  expect(await w.framework.abort('helper', 'another')).toBe(false);
  expect(await w.framework.abort('helper')).toBe(true);
  await w.clock.advance(600_000);
  expect(w.outcomes()).toEqual(['aborted', 'spoke']);
  expect(w.posts()).toEqual(['random: Hello.']);
  expect(w.drops()).toEqual([]);
});

test('an abort during a tool rejects the ask, and leaves the call with a result', async () => {
  const w = await world([call('work'), 'Hello.']);
  const asked = expect(w.ask('Go.')).rejects.toMatchObject({ code: 'aborted' });
  await w.work.reached;
  await w.framework.abort('helper');
  await asked;

  expect(await w.ask('Hi.')).toEqual({ text: 'Hello.' });
  expect(w.requests[1].addedText).toContain('ended during this call');
});

test('a turn does not come back after a crash once its abort has resolved', async () => {
  const w = await world([call('work')], { fallback: 'Back again.' });
  await w.say('general', 'Go.');
  await w.work.reached;
  await w.framework.abort('helper');
  await w.crash();
  await w.idle();

  expect(w.posts()).toEqual([]);
});

test('a stop that comes with an abort does not save the turn for later', async () => {
  const w = await world([call('work')], { fallback: 'Back again.' });
  await w.say('general', 'Go.');
  await w.work.reached;
  await Promise.all([w.framework.abort('helper'), w.restart()]);
  await w.idle();

  expect(w.posts()).toEqual([]);
});

test('an abort as a call starts keeps it from running', async () => {
  const w = await world([publish(hi)]);
  w.framework.on('tool:started', () => w.framework.abort('helper'));
  await w.say('general', 'Go.');
  await w.idle();

  expect(w.outcomes()).toEqual(['aborted']);
  expect(w.chat.attempts).toEqual([]);
});

test('a tool can abort its own turn', async () => {
  const w = await world([call('probe')], { tools: [probe({ run: () => w.framework.abort('helper') })] });
  await w.say('general', 'Go.');
  await w.idle();

  expect(w.outcomes()).toEqual(['aborted']);
});
