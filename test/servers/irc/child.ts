import { AgentFramework } from 'earshot';
import { ircServer } from 'earshot/irc';
import { MockMembrane } from 'earshot/testing';
import { pino } from 'pino';

const { storePath, host, port, dieAt } = JSON.parse(process.argv[2] ?? '');
const irc = ircServer({ host, port, nick: 'helper', channels: ['#general'], flood: { intervalMs: 0 } });

/** Waits here for the parent's kill. */
async function step(name: string): Promise<void> {
  if (name === dieAt) await new Promise(() => process.send?.('kill me'));
}

const framework = await AgentFramework.create({
  storePath,
  logger: pino({ level: 'error' }),
  agents: [{ name: 'helper', systemPrompt: 'You help.' }],
  membrane: new MockMembrane([], {
    // It answers whichever questions the history shows no answer to.
    async fallback({ text }) {
      await step('in a request');
      const open = [...text.matchAll(/question (\d)/g)].filter(([, n]) => !text.includes(`answer ${n}`));
      return open.length > 0
        ? open.map(([, n]) => `answer ${n}`).join('\n')
        : { calls: [{ name: 'skip_reply' }] };
    },
  }),
  servers: [
    {
      ...irc,
      async publish(post) {
        const result = await irc.publish(post);
        await step('before the outcome is stored');
        return result;
      },
    },
  ],
});
framework.on('publish:settled', ({ delivered }) => delivered && step('after the outcome is stored'));
await framework.start();
process.once('message', async () => {
  await framework.runUntilIdle();
  await framework.stop();
  process.disconnect();
});
process.send?.('started');
