import { discordServer } from 'earshot/discord';
import { ircServer } from 'earshot/irc';
import { ManualClock } from 'earshot/testing';
import { expect, onTestFinished, test } from 'vitest';
import { call, skip } from '../harness.js';
import { ada as asker, BOT, MockDiscord, TOKEN } from '../servers/discord/mock-discord.js';
import { person } from '../servers/irc/harness.js';
import { describeWithNgircd, HOST, startNgircd } from '../servers/irc/ngircd.js';
import { GRANTS, message, serverFor, startPeer } from '../servers/mcpl/rig.js';
import { cluster, until } from './cluster.js';

/** Two processes with the same list of servers. The first has the server, and the second the main conversation. */
async function pair(script, server) {
  const c = await cluster(script, { processes: 0, fallback: skip() });
  await c.join({ servers: [server()] });
  await c.join({ servers: [server()] });
  await c.b.framework.unpin('helper', 'nothing');
  return c;
}

describeWithNgircd('IRC among processes', () => {
  test('has one connection, which moves with a stop and comes back after a lapse', async () => {
    const { port, stop } = await startNgircd();
    onTestFinished(stop);
    const ada = await person(port, 'ada');
    const options = { host: HOST, port, tls: false, nick: 'helper', channels: ['#general'] };
    const c = await pair(['One.', 'Two.', 'Three.'], () =>
      ircServer({ ...options, flood: { intervalMs: 0 } }),
    );
    const JOINED = /^:helper\S* JOIN/;
    for (const [count, change] of [() => {}, () => c.a.stop(), () => c.b.expire()].entries()) {
      await change();
      await ada.lines.find(JOINED, count + 1);
      await ada.say('#general', 'helper: and now?');
      await ada.lines.find(/^:helper\S* PRIVMSG/, count + 1);
      await c.b.framework.runUntilIdle();
    }
    expect(await ada.heard()).toEqual(['#general :One.', '#general :Two.', '#general :Three.']);
    expect(ada.lines.all.filter((line) => JOINED.test(line))).toHaveLength(3);
  });
});

test('an MCPL server has one connection, and serves the turns of another process', async () => {
  const peer = await startPeer({ tools: ['look'] });
  const grants = [...GRANTS, 'inferenceLifecycle', 'contextHooks.beforeInference.observe'];
  const c = await pair([call('hub__look'), 'One.', 'Two.', 'Three.'], () => serverFor(peer, { grants }));
  for (const [count, change] of [() => {}, () => c.a.stop(), () => c.b.expire()].entries()) {
    await change();
    await peer.until('channels/list', count + 1);
    await c.settle();
    await peer.request('channels/incoming', { messages: [message('And now?')] });
    await until(() => expect(peer.got('inference/lifecycle')).toHaveLength(2 * (count + 1)));
    await c.b.framework.runUntilIdle();
  }
  expect(c.askers).toEqual(['b', 'b', 'b', 'b']);
  expect(peer.got('initialize')).toHaveLength(3);
  expect(peer.got('tools/call')).toMatchObject([{ name: 'look' }]);
  expect(peer.got('context/beforeInference').map(({ userMessage }) => userMessage)).toEqual(
    Array(3).fill('And now?'),
  );
  expect(peer.got('channels/publish').map(({ content }) => content[0].text)).toEqual([
    'One.',
    'Two.',
    'Three.',
  ]);
  expect(new Set(c.requests.map(({ system, tools }) => JSON.stringify([system, tools]))).size).toBe(1);
});

test('Discord is reached in whichever process has it, by posts and by its send tools', async () => {
  const discord = new MockDiscord(new ManualClock(), () => {});
  await discord.listen();
  onTestFinished(() => discord.close());
  const general = discord.channel(discord.guild('Acme Inc'), 'general');
  const options = { token: TOKEN, sendTools: true, apiBase: `${discord.origin}/api` };
  const script = [call('send_message', { content: 'One.' }), skip(), 'Two.', 'Three.'];
  const c = await pair(script, () => discordServer({ ...options, cdnBase: `${discord.origin}/cdn` }));
  for (const [count, change] of [() => {}, () => c.a.stop(), () => c.b.expire()].entries()) {
    await change();
    await c.settle();
    discord.say(general, asker, `<@${BOT.id}> and now?`);
    await until(() => expect(c.outcomes()).toHaveLength(count + 1));
    await c.b.framework.runUntilIdle();
  }
  await until(() => expect(discord.posts.map(({ content }) => content)).toEqual(['One.', 'Two.', 'Three.']));
  expect(c.askers).toEqual(['b', 'b', 'b', 'b']);
});
