import { expect, test } from 'vitest';
import { call, skip, world } from '../harness.js';

const agent = { enableTools: ['gate_status', 'gate_policy'] };
const policy = (behavior, match = {}, name = 'mine') => ({ name, match, behavior });
const set = (...fields) => call('gate_policy', { set: policy(...fields) });
const own = (w) => w.framework.gate.describe('helper').own.map(({ name }) => name);
const chatter = (w, text = 'Deploying now.') => w.say('general', text, { ambient: true }).then(w.idle);

/** The agent has been asked to change its policies, and has played `script` as far as that turn goes. */
async function told(script, options) {
  const w = await world(script, { agent, ...options });
  await w.say('general', 'Change what wakes you.');
  await w.idle();
  return w;
}

test("an agent's own policy wakes it, after a crash too, until it removes it", async () => {
  const remove = call('gate_policy', { remove: 'mine' });
  const w = await told([set('always', { text: 'deploy' }), skip(), remove, skip()]);
  await w.crash();
  await chatter(w, 'Lunch?');
  expect(w.outcomes()).toHaveLength(1);
  await chatter(w);
  await w.crash();
  await chatter(w);

  expect([w.outcomes(), own(w)]).toEqual([['silent', 'silent'], []]);
});

test("the host's policies come first, and the agent sees those that apply to it", async () => {
  const policies = [
    policy('defer', { text: 'deploy' }, 'hush'),
    policy('defer', { agent: 'other' }, 'theirs'),
  ];
  const w = await told([set('always'), call('gate_status'), skip()], { gate: { policies } });
  await chatter(w);

  expect(w.requests[2].addedText).toMatch(/hush.*mine/s);
  expect(w.requests[2].addedText).not.toContain('theirs');
  expect(w.outcomes()).toHaveLength(1);
});

test.each([
  [undefined, ['general: Here.'], true],
  [true, [], false],
])('with addressed: %s, an agent that defers everything posts %j', async (addressed, posts, warned) => {
  const w = await told([set('defer'), skip(), 'Here.'], { gate: { agentPolicies: { addressed } } });
  await w.say('general', 'Are you there?').then(w.idle);

  expect(w.requests[1].addedText.includes('ambient messages only')).toBe(warned);
  expect(w.posts()).toEqual(posts);
});

test('an agent cannot have itself woken by its own messages', async () => {
  const w = await told([set('always', { tagsAny: ['chat:from-self'] }), skip()], { fallback: skip() });
  await w.say('general', 'My own words.', { tags: ['chat:ambient', 'chat:from-self'] }).then(w.idle);

  expect([own(w), w.outcomes()]).toEqual([['mine'], ['silent']]);
});

test.each([
  [{ behaviors: ['defer'] }, set('always'), 'only these behaviors: defer'],
  [{ maxDelayMs: 5000 }, set({ debounce: 1000 }), 'the host allows 5000'],
  [{}, set({ rate_limit: { max: 1, perMs: 1e9 } }), 'the host allows 3600000'],
  [{ max: 0 }, set('always'), 'allows 0 policies'],
  [{}, set('sometimes'), 'set.behavior'],
  [{}, set({ debounce: 0 }), 'debounce'],
  [{}, set('always', { pattern: '(a' }), 'RE2'],
  [{}, set('always', { room: 'general' }), 'room'],
  [{}, call('gate_policy'), 'exactly one'],
  [{}, call('gate_policy', { set: policy('always'), remove: 'mine' }), 'exactly one'],
  [{}, call('gate_policy', { remove: 'nothing' }), 'no policy named'],
])('a refused change sets nothing, and the turn goes on: %j %j', async (agentPolicies, round, says) => {
  const w = await told([round, 'I could not.'], { gate: { agentPolicies } });

  expect(w.requests[1].results).toMatchObject([{ isError: true }]);
  expect(w.requests[1].addedText).toContain(says);
  expect([own(w), w.posts()]).toEqual([[], ['general: I could not.']]);
});

test('an agent at its limit can still replace a policy', async () => {
  const script = [set('always'), set('always', {}, 'second'), set('defer'), skip()];
  const w = await told(script, { gate: { agentPolicies: { max: 1 } } });

  expect(w.framework.gate.describe('helper').own).toEqual([policy('defer')]);
});

test('a policy that the host stops allowing lapses, and returns with the allowance', async () => {
  const w = await told([set('always'), skip()]);
  await w.restart({ gate: { agentPolicies: { behaviors: ['defer'] } } });
  await chatter(w);
  w.framework.gate.setOwnPolicy('helper', policy('defer', {}, 'second'));
  expect([own(w), w.outcomes()]).toEqual([['second'], ['silent']]);
  await w.restart({ gate: {} });

  expect(own(w)).toEqual(['mine', 'second']);
});

test('a policy that the host sets for an agent survives a crash', async () => {
  const w = await world();
  w.framework.gate.setOwnPolicy('helper', policy('always'));
  await w.idle().then(w.settle);
  await w.crash();

  expect(own(w)).toEqual(['mine']);
});

test.each([
  ['they are not enabled', {}, 'general'],
  ['the conversation is private', agent, 'dm'],
])('the tools are refused where %s', async (_, config, channel) => {
  const channels = ['general', { id: 'dm', label: 'dm', private: true }];
  const w = await world([set('always'), skip()], { agent: config, channels });
  await w.say(channel, 'Wake for everything.').then(w.idle);

  expect(w.requests[1].results).toMatchObject([{ isError: true }]);
  expect(own(w)).toEqual([]);
});
