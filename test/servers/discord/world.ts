import { AgentFramework, memoryStore } from 'earshot';
import { discordServer } from 'earshot/discord';
import { ManualClock, MockMembrane } from 'earshot/testing';
import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import { ada, BOT, MockDiscord, TOKEN } from './mock-discord.js';

export const HEY = `<@${BOT.id}>`;

export const call = (name, input) => ({ calls: [{ name, input }] });

/** A mock Discord with `#general` in one guild, and an agent that plays `script` there once `start` is called. */
export async function world(script = [], { fallback } = {}) {
  const clock = new ManualClock();
  const store = memoryStore();
  const waiters = new Set();
  const changed = () => {
    for (const check of waiters) check();
  };
  const discord = new MockDiscord(clock, changed);
  await discord.listen();
  const guild = discord.guild('Acme Inc');
  const membrane = new MockMembrane(script, { fallback });

  const w = {
    clock,
    discord,
    guild,
    membrane,
    general: discord.channel(guild, 'general'),
    /** The writes that the runtime acknowledged, repeats included. */
    writes: [],
    errors: [],
    settled: [],
    logs: [],
    /** A write for which this is true is refused, as by a store that fails. */
    refuses: () => false,
    /** Awaited before the server's state is changed, as with a slow store. */
    beforeSet: () => {},

    /** Resolves once `holds`, which is asked after each event of the mock or of the framework. */
    until: (holds) =>
      new Promise((resolve) => {
        const check = () => holds() && resolve(waiters.delete(check));
        waiters.add(check);
        check();
      }),

    /** Resolves once the runtime has `message`, and has done all that follows from it. */
    async heard(message) {
      await w.until(() => w.writes.some(({ messageId }) => messageId === message.id));
      await w.framework.runUntilIdle();
      return w.writes.find(({ messageId }) => messageId === message.id);
    },
    say: (...args) => w.heard(discord.say(...args)),
    ask: (channel = w.general) => w.say(channel, ada, `${HEY} go`),
    /** Resolves once the events sent so far, and those of `channel` in particular, have been handled. */
    sync: (channel = w.general) => w.say(channel, ada, 'sync'),

    /** The text of each write, without those of `sync` and the bot's own. */
    texts: () =>
      w.writes
        .filter(({ author }) => author?.id !== BOT.id)
        .map(({ content }) => (typeof content === 'string' ? content : content[0].text))
        .filter((text) => text !== 'sync'),
    posts: () => discord.posts.map(({ channel_id, content }) => [channel_id, content]),
    labels: () =>
      w.framework.channels
        .list()
        .map(({ label, privacy }) => `${label} ${privacy}`)
        .sort(),

    async start(options = {}, agent = {}) {
      const server = discordServer({
        token: TOKEN,
        ...options,
        apiBase: `${discord.origin}/api`,
        cdnBase: `${discord.origin}/cdn`,
      });
      w.framework = await AgentFramework.create({
        store,
        clock,
        membrane,
        logger: pino({ level: 'trace' }, { write: (line) => w.logs.push(line) }),
        agents: [{ name: 'helper', systemPrompt: 'You help.', ...agent }],
        servers: [{ ...server, start: (port) => server.start(watched(port)) }],
      });
      w.framework.on('error', ({ error }) => changed(w.errors.push(error.message)));
      w.framework.on('publish:settled', (event) => changed(w.settled.push(event)));
      await w.framework.start();
      return w;
    },
    stop: () => w.framework?.stop(),
  };

  function watched(port) {
    const watch = (method) => ({
      async value(write) {
        if (w.refuses(write)) return { accepted: false, reason: 'the disk is full' };
        const receipt = await port[method](write);
        if (receipt.accepted) changed(w.writes.push(write));
        return receipt;
      },
    });
    const set = async (key, value) => {
      await w.beforeSet(key);
      await port.state.set(key, value);
    };
    const state = { value: { ...port.state, set } };
    return Object.create(port, { incoming: watch('incoming'), push: watch('push'), state });
  }

  onTestFinished(async () => {
    await w.stop();
    discord.close();
    membrane.assertDone();
  });
  return w;
}
