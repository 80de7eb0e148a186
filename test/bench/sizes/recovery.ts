import assert from 'node:assert/strict';
import { tool } from 'earshot';
import { Latch, MockChannelServer } from 'earshot/testing';
import { type Case, model, type Rig, range } from './rig.js';

/** The framework that crashes is stopped once its files are copied, and need not wait for what it holds. */
const limits = { stopMs: 1 };

/** Resolves `all` at the last of `count` calls of `one`. */
function countdown(count: number) {
  const all = new Latch();
  let left = count;
  return { all: all.wait(), one: () => --left === 0 && all.release() };
}

const chatOf = (size: number, kind?: object) =>
  new MockChannelServer('chat', {
    channels: range(size).map((n) => ({ id: `c${n}`, label: `c${n}`, ...kind })),
    honoursKey: true,
  });

const askEverywhere = (chat: MockChannelServer, size: number) =>
  Promise.all(range(size).map((n) => chat.say(`c${n}`, 'Is the build green?')));

/** Starts on what a crash left, and checks that every channel gets one answer. */
const recover = (rig: Rig, storePath: string, chat: MockChannelServer, size: number) => async () => {
  const framework = await rig.start({ storePath, servers: [chat] });
  await framework.resume('helper');
  await framework.runUntilIdle();
  assert.deepEqual([chat.posts.length, new Set(chat.posts.map((post) => post.channelId)).size], [size, size]);
};

const waiting = (name: string, unit: string, kind?: object): Case => ({
  name,
  unit,
  usual: 20,
  async prepare(size, rig) {
    const chat = chatOf(size, kind);
    const framework = await rig.start({ servers: [chat] });
    await framework.pause('helper');
    await askEverywhere(chat, size);
    return recover(rig, await rig.crash(framework), chatOf(size, kind), size);
  },
});

const PRIVATE = { private: true };

export const recovery: Case[] = [
  {
    name: 'Recovery of turns cut in a tool call',
    unit: 'conversations',
    usual: 20,
    async prepare(size, rig) {
      const [chat, running] = [chatOf(size, PRIVATE), countdown(size)];
      const hang = tool({
        name: 'hang',
        description: 'Never returns.',
        run(_, { signal }) {
          running.one();
          return new Latch().wait(signal);
        },
      });
      const membrane = model(() => [{ type: 'tool-call', id: 'call_1', name: 'hang', input: {} }]);
      const framework = await rig.start({ membrane, tools: [hang], servers: [chat], limits });
      await askEverywhere(chat, size);
      await running.all;
      return recover(rig, await rig.crash(framework), chatOf(size, PRIVATE), size);
    },
  },
  {
    name: 'Recovery of posts in flight',
    unit: 'conversations',
    usual: 20,
    async prepare(size, rig) {
      const [chat, sending] = [chatOf(size, PRIVATE), countdown(size)];
      chat.publish = () => {
        sending.one();
        return new Promise(() => {});
      };
      const framework = await rig.start({ servers: [chat], limits });
      await askEverywhere(chat, size);
      await sending.all;
      return recover(rig, await rig.crash(framework), chatOf(size, PRIVATE), size);
    },
  },
  waiting('Recovery of waiting wakes', 'conversations', PRIVATE),
  waiting('The same, in one conversation', 'channels'),
];
