import { MockMembrane } from 'earshot/testing';
import { expect, test } from 'vitest';
import { call, skip, world } from '../harness.js';

const enableTools = ['sleep', 'tune_out', 'channel_close', 'gate_policy'];

/** `helper` plays the world's script, and `scribe` its own. */
async function pair(script, scribes, options) {
  const scribe = new MockMembrane(scribes);
  const agents = [
    { name: 'helper', systemPrompt: 'You help.', enableTools },
    { name: 'scribe', systemPrompt: 'You take notes.', membrane: scribe },
  ];
  const w = await world(script, { agents, ...options });
  const by = (name) => w.events(name).map(({ agent }) => agent);
  return Object.assign(w, { scribe, by });
}

test("one agent's answer does not answer for the other", async () => {
  const w = await pair([call('work'), 'Both.'], ['First.', 'Second.']);
  await w.say('general', 'One?');
  await w.work.reached.then(w.settle);
  await w.say('general', 'Two?').then(w.settle);
  w.work.release();
  await w.idle();

  expect(w.chat.texts()).toEqual(['First.', 'Second.', 'Both.']);
  expect([w.by('wake:dropped'), w.drops()]).toEqual([['helper'], ['answered']]);
});

test('two agents with nothing to say leave the channel empty', async () => {
  const w = await pair([{}], [{}]);
  await w.say('general', 'Anyone?').then(w.idle);

  expect(w.posts()).toEqual([]);
  expect(w.events('turn:ended')).toMatchObject(Array(2).fill({ outcome: 'silent', unanswered: 1 }));
});

test('a policy can be for one agent', async () => {
  const policies = [{ name: 'notes', match: { agent: 'scribe' }, behavior: 'always' }];
  const w = await pair([], [skip()], { gate: { policies } });
  await w.say('general', 'Chatter.', { ambient: true }).then(w.idle);

  expect(w.by('turn:started')).toEqual(['scribe']);
});

test('each has its own count under one policy', async () => {
  const policies = [{ name: 'some', match: {}, behavior: { passive_sample: { every: 2 } } }];
  const w = await pair([skip()], [skip()], { gate: { policies } });
  await w.say('general', 'One.').then(w.idle);
  expect(w.by('turn:started')).toEqual([]);
  await w.say('general', 'Two.').then(w.idle);

  expect(w.by('turn:started').sort()).toEqual(['helper', 'scribe']);
});

test.each([
  ['sleep', { seconds: 60 }],
  ['tune_out', { channelId: '#general' }],
  ['channel_close', { channelId: '#general' }],
  ['gate_policy', { set: { name: 'hush', match: {}, behavior: 'defer' } }],
])("one agent's %s leaves the other listening", async (name, input) => {
  const w = await pair([], ['Here.'], { gate: { agentPolicies: { addressed: true } } });
  await w.framework.executeToolCall('helper', name, input);
  await w.say('general', 'Anyone?').then(w.idle);

  expect([w.by('turn:started'), w.posts()]).toEqual([['scribe'], ['general: Here.']]);
});

test("a policy for bots wakes an agent for the other's post and not for its own", async () => {
  const policies = [
    { name: 'bots', match: { tagsAny: ['chat:from-bot'] }, behavior: 'always' },
    { name: 'people', match: { agent: 'scribe' }, behavior: 'defer' },
  ];
  const w = await pair(['Shipped.'], [skip()], { gate: { policies }, server: { echo: 'after' } });
  await w.say('general', 'Ship it.');
  await w.clock.advance(1000);

  expect(w.by('turn:started')).toEqual(['helper', 'scribe']);
  expect(w.scribe.requests[0].text).toContain('Shipped.');
});
