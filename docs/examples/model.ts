import { anthropic } from '@ai-sdk/anthropic';
import { openai } from '@ai-sdk/openai';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { type AiSdkModel, aiSdkMembrane, type Membrane } from 'earshot';
import { MockMembrane, type Round } from 'earshot/testing';

/** The model that the environment names, if any. The Anthropic and OpenAI packages read their own keys. */
export function modelFrom(env: NodeJS.ProcessEnv): AiSdkModel | undefined {
  const { EARSHOT_BASE_URL: baseURL, EARSHOT_API_KEY: apiKey, EARSHOT_MODEL: name } = env;
  if (baseURL) {
    if (!/^https?:\/\//i.test(baseURL)) {
      throw new Error('EARSHOT_BASE_URL is no HTTP address. Write it like http://localhost:11434/v1.');
    }
    if (!name) throw new Error('EARSHOT_BASE_URL is set. Set EARSHOT_MODEL to a model of that server too.');
    return createOpenAICompatible({ name: 'compatible', baseURL, apiKey, includeUsage: true })(name);
  }
  if (env.ANTHROPIC_API_KEY) return anthropic(name || 'claude-sonnet-4-5');
  if (env.OPENAI_API_KEY) return openai(name || 'gpt-5');
  return undefined;
}

/** The environment's model. Without one, `script` answers every request, and the user is told so. */
export function modelOr(script: Round): Membrane {
  const model = modelFrom(process.env);
  if (model) return aiSdkMembrane(model);
  console.log(
    'SCRIPTED MODEL: its replies are fixed. For a real one, set ANTHROPIC_API_KEY or OPENAI_API_KEY.',
  );
  return new MockMembrane([], { fallback: script, summary: 'A scripted summary.' });
}
