import assert from 'node:assert/strict';
import { type AiSdkModel, aiSdkMembrane } from 'earshot';
import { MockChannelServer } from 'earshot/testing';
import { type Case, deltasOf, prose, replying } from './rig.js';

function provider(text: string): AiSdkModel {
  const parts = [
    ...deltasOf(text).map((delta) => ({ type: 'text-delta', id: '0', delta })),
    { type: 'finish', finishReason: { unified: 'stop' }, usage: { inputTokens: {}, outputTokens: {} } },
  ];
  return {
    specificationVersion: 'v3',
    provider: 'bench',
    modelId: 'instant',
    async doStream() {
      const left = parts.values();
      const pull = (stream: ReadableStreamDefaultController) => {
        const { done, value } = left.next();
        return done ? stream.close() : stream.enqueue(value);
      };
      return { stream: new ReadableStream({ pull }) };
    },
  };
}

const REPLY = { unit: 'characters', usual: 8000 };

const streamed = (name: string, options: (text: string) => object, textOf = prose): Case => ({
  name,
  ...REPLY,
  async prepare(size, rig) {
    const text = textOf(size);
    const framework = await rig.start(options(text));
    return async () => {
      let heard = '';
      for await (const event of framework.stream('helper', 'Tell me all.'))
        if (event.type === 'delta') heard += event.text;
      assert(heard === text, 'the reply was changed');
    };
  },
});

const posted = (name: string, textOf: (size: number) => string): Case => ({
  name,
  ...REPLY,
  async prepare(size, rig) {
    const chat = new MockChannelServer('chat', { channels: [{ id: 'help', label: 'help', maxLength: 400 }] });
    const text = textOf(size);
    const framework = await rig.start({ membrane: replying(text), servers: [chat] });
    const words = (of: string) => of.replace(/[\s`]/g, '');
    return async () => {
      await chat.say('help', 'Tell me all.');
      await framework.runUntilIdle();
      assert(words(chat.texts().join('')) === words(text), 'the posts lack words');
    };
  },
});

const inXml = (text: string) => ({ membrane: replying(text), agent: { toolMode: 'xml' } });

export const replies: Case[] = [
  streamed('A reply through `stream`', (text) => ({ membrane: replying(text) })),
  streamed('The same through `aiSdkMembrane`', (text) => ({ membrane: aiSdkMembrane(provider(text)) })),
  streamed('The same in XML mode', inXml),
  streamed('The same, one line that quotes tags', inXml, (size) => 'Use `<invoke>` here.'.repeat(size / 20)),
  posted('A reply in posts of 400', prose),
  posted('The same, one code block', (size) => `\`\`\`\n${prose(size)}\n\`\`\``),
  posted('The same, with no spaces', (size) => '漢字'.repeat(size / 2)),
];
