// Tests of the on-call agent: the real runtime, with a scripted model and a clock that the test moves.
import { AgentFramework, memoryStore } from 'earshot';
import { ManualClock, MockMembrane, type Round } from 'earshot/testing';
import { expect, onTestFinished, test } from 'vitest';
import { eventOf, onCall } from './on-call-agent.ts';

async function setUp(script: Round[]) {
  const clock = new ManualClock();
  const membrane = new MockMembrane(script);
  const framework = await AgentFramework.create({ ...onCall, store: memoryStore(), membrane, clock });
  const said: string[] = [];
  framework.on('speech', ({ text }) => said.push(text));
  await framework.start();
  onTestFinished(async () => {
    await framework.stop();
    membrane.assertDone();
  });

  async function alert(service: 'api' | 'web', level: 'critical' | 'warning' | 'resolved') {
    await framework.push('on-call', eventOf({ id: crypto.randomUUID(), service, level, summary: 'Slow.' }));
    await framework.runUntilIdle();
  }
  return { framework, clock, membrane, said, alert };
}

test('warnings that come close together share a turn', async () => {
  const { clock, membrane, said, alert } = await setUp(['Both are slow.']);
  await alert('api', 'warning');
  await alert('web', 'warning');
  expect(said).toEqual([]);

  await clock.advance(30_000);
  expect(membrane.requests[0]?.text).toMatch(/api is warning.*web is warning/s);
  expect(said).toEqual(['Both are slow.']);
});

test('a service that recovers in time wakes nobody', async () => {
  const { clock, membrane, alert } = await setUp([]);
  await alert('api', 'warning');
  await alert('api', 'resolved');

  await clock.advance(60_000);
  expect(membrane.requests).toEqual([]);
});

test('a restart waits for a person, and the agent hears the decision', async () => {
  const restart = { calls: [{ name: 'restart', input: { service: 'api' } }] };
  const { framework, membrane, said, alert } = await setUp([restart, 'I have asked.', 'Leaving it.']);
  await alert('api', 'critical');
  const waiting = await framework.approvals.list();
  expect(waiting).toMatchObject([{ tool: 'restart', input: { service: 'api' } }]);

  for (const { id } of waiting) await framework.approvals.deny(id, 'A deploy is running.');
  await framework.runUntilIdle();
  expect(membrane.requests[2]?.addedText).toContain('A deploy is running.');
  expect(said).toEqual(['I have asked.', 'Leaving it.']);
});
