import { AgentFramework, memoryStore, tool } from 'earshot';
import { MockChannelServer, MockMembrane } from 'earshot/testing';
import { expect, test } from 'vitest';
import { world } from './harness.js';

const agent = { name: 'helper', systemPrompt: 'You help.' };

test.each([
  [{ store: undefined }, 'exactly one of storePath'],
  [{ storePath: './data' }, 'exactly one of storePath'],
  [{ durability: 'power-loss' }, 'goes with storePath'],
  [{ membrane: undefined }, 'has no model'],
  [{ membrane: { doStream() {} } }, 'aiSdkMembrane'],
  [{ agents: [] }, 'agents'],
  [{ agents: [agent, agent] }, 'two have the name "helper"'],
  [{ agents: [null] }, 'agents[0]'],
  [{ agents: [{ ...agent, scope: 'room' }] }, 'agents[0].scope'],
  [{ agents: [{ ...agent, prompt: '' }] }, '"prompt"'],
  [{ servers: [new MockChannelServer(), new MockChannelServer()] }, 'two have the id "chat"'],
  [{ servers: [undefined] }, 'servers[0]'],
  [{ tools: [{ name: 'raw', description: '', run() {} }] }, 'tool({'],
  [{ tools: [tool({ name: 'skip_reply', description: '', run() {} })] }, 'Two tools are named'],
  [{ limits: { toolMs: 0 } }, 'limits.toolMs'],
  [{ limits: { toolMS: 5 } }, '"toolMS"'],
  [{ gate: true }, 'gate'],
  [{ logger: console }, 'pino'],
])('wrong option %# is refused by name, and the store stays free', async (wrong, why) => {
  const store = memoryStore();
  const creating = AgentFramework.create({ store, membrane: new MockMembrane(), agents: [agent], ...wrong });

  await expect(creating).rejects.toMatchObject({
    code: 'invalid-option',
    message: expect.stringContaining(why),
  });
  await store.open();
});

test('a home or a channel that no server has is reported at the start', async () => {
  const w = await world([], { agent: { home: '#genral', channels: ['#randon'] } });

  expect(w.events('error').map(({ error }) => error.message)).toEqual([
    expect.stringContaining('#randon'),
    expect.stringContaining('#genral'),
  ]);
});
