import { AgentFramework, memoryStore, tool } from 'earshot';
import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { connect, providers } from './harness.js';

test.each(providers)('an agent on %s reasons, calls a tool and takes a second turn', async (provider) => {
  const { membrane, mock, sent } = await connect(provider, [
    { reasoning: 'Better look first', calls: [{ name: 'build_status', input: { id: '41' }, id: 'a' }] },
    { reasoning: 'That settles it', text: 'It is green.' },
    { text: 'Any time.' },
  ]);
  const buildStatus = tool({
    name: 'build_status',
    description: 'The state of a build.',
    input: z.object({ id: z.string() }),
    run: ({ id }) => `Build ${id} passed`,
  });
  const framework = await AgentFramework.create({
    store: memoryStore(),
    membrane,
    agents: [{ name: 'helper', systemPrompt: 'You help.' }],
    tools: [buildStatus],
  });
  await framework.start();
  onTestFinished(() => framework.stop());

  expect(await framework.ask('helper', 'Is build 41 green?')).toMatchObject({ text: 'It is green.' });
  expect(await framework.ask('helper', 'Thanks')).toMatchObject({ text: 'Any time.' });
  expect(mock.requests).toHaveLength(3);
  expect(sent()).toMatch(/Build 41 passed.*It is green.*Thanks/);
  // OpenAI's Chat Completions API has no reasoning to send back.
  if (!provider.startsWith('chat')) expect(sent()).toMatch(/Better look first.*That settles it/);
});
