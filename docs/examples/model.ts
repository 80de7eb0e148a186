import { anthropic } from '@ai-sdk/anthropic';
import { openai } from '@ai-sdk/openai';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import type { AiSdkModel } from 'earshot';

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
