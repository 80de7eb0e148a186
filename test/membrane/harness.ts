import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAI } from '@ai-sdk/openai';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { createAnthropic as createAnthropicV3 } from 'anthropic-v3';
import { createOpenAICompatible as createCompatibleV3 } from 'compatible-v3';
import { aiSdkMembrane } from 'earshot';
import { createOpenAI as createOpenAIV3 } from 'openai-v3';
import { expect, onTestFinished } from 'vitest';
import { mockProvider } from './mock/index.js';

export const models = {
  'anthropic v3': (at) => createAnthropicV3(at)('claude-sonnet-4-5'),
  'anthropic v4': (at) => createAnthropic(at)('claude-sonnet-4-5'),
  'responses v3': (at) => createOpenAIV3(at).responses('gpt-5'),
  'responses v4': (at) => createOpenAI(at).responses('gpt-5'),
  'chat v3': (at) => createOpenAIV3(at).chat('gpt-4o'),
  'chat v4': (at) => createOpenAI(at).chat('gpt-4o'),
  'compatible v3': (at) => createCompatibleV3({ ...at, name: 'local', includeUsage: true })('gemini-3'),
  'compatible v4': (at) => createOpenAICompatible({ ...at, name: 'local', includeUsage: true })('gemini-3'),
};

export const providers = Object.keys(models);

export const text = (text) => ({ type: 'text', text });
export const user = (...content) => ({
  role: 'user',
  content: content.map((block) => (typeof block === 'string' ? text(block) : block)),
});
export const assistant = (...content) => ({ ...user(...content), role: 'assistant' });
export const results = (...results) => ({
  role: 'tool',
  content: results.map((result) => ({ type: 'tool-result', isError: false, ...result })),
});

/** The message that a runtime would store for `events`, after a trip through its store. */
export const stored = (events) => JSON.parse(JSON.stringify(assistant(...events.slice(0, -1))));

export const request = (messages = [user('Hello')], more = {}) => ({
  agent: 'helper',
  conversation: 'main',
  system: 'You help.',
  messages,
  tools: [{ name: 'look', description: 'Looks.', inputSchema: { type: 'object', properties: {} } }],
  signal: new AbortController().signal,
  purpose: 'turn',
  ...more,
});

export async function collect(stream) {
  const events = [];
  for await (const event of stream) events.push(event);
  return events;
}

/** A real provider package in front of the mock. The test fails if the mock rejects a request. */
export async function connect(provider, script, options, settings = {}) {
  const mock = await mockProvider(script);
  onTestFinished(async () => {
    await mock.close();
    expect(mock.rejections).toEqual([]);
  });
  const model = models[provider]({ baseURL: mock.baseURL, apiKey: mock.apiKey, ...settings });
  const membrane = aiSdkMembrane(model, options);
  const send = (messages, more) => collect(membrane.stream(request(messages, more)));
  const failure = (messages) =>
    send(messages).then(
      () => expect.unreachable('The request succeeded'),
      (error) => error,
    );
  return { mock, model, membrane, send, failure, sent: () => JSON.stringify(mock.requests.at(-1).body) };
}
