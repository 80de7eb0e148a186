import { EarshotError } from '../core/errors.js';
import { type Membrane, MembraneError } from '../core/membrane.js';
import { type AiSdkMembraneOptions, type AiSdkModel, aiSdkMembrane } from '../membrane/ai-sdk/index.js';

interface Provider {
  /** The variable that chooses it. */
  variable: string;
  package: string;
  load(value: string, model: string | undefined): Promise<AiSdkModel>;
}

const PROVIDERS: Provider[] = [
  {
    variable: 'EARSHOT_BASE_URL',
    package: '@ai-sdk/openai-compatible',
    async load(baseURL, model) {
      if (!/^https?:\/\//i.test(baseURL))
        throw wrong('EARSHOT_BASE_URL is no HTTP address. Write it like http://localhost:11434/v1.');
      if (!model) throw wrong('EARSHOT_BASE_URL is set. Set EARSHOT_MODEL to a model of that server too.');
      const { createOpenAICompatible } = await import('@ai-sdk/openai-compatible');
      const apiKey = process.env.EARSHOT_API_KEY;
      return createOpenAICompatible({ name: 'compatible', baseURL, apiKey, includeUsage: true })(model);
    },
  },
  {
    variable: 'ANTHROPIC_API_KEY',
    package: '@ai-sdk/anthropic',
    load: async (_, model = 'claude-sonnet-5-6') => (await import('@ai-sdk/anthropic')).anthropic(model),
  },
  {
    variable: 'OPENAI_API_KEY',
    package: '@ai-sdk/openai',
    load: async (_, model = 'gpt-5') => (await import('@ai-sdk/openai')).openai(model),
  },
];

const NONE_NAMED =
  'For a real model, run "npm install @ai-sdk/anthropic" and set ANTHROPIC_API_KEY in .env, ' +
  'or "npm install @ai-sdk/openai" and set OPENAI_API_KEY.';

const wrong = (message: string) => new EarshotError('invalid-option', message);

/**
 * The model that the environment names. Without a key or without the provider's package it gives a stand-in, which
 * says so on stderr and in each of its replies.
 */
export async function membraneFromEnv(options?: AiSdkMembraneOptions): Promise<Membrane> {
  const { env } = process;
  for (const { variable, package: name, load } of PROVIDERS) {
    const value = env[variable];
    if (!value) continue;
    try {
      return aiSdkMembrane(await load(value, env.EARSHOT_MODEL || undefined), options);
    } catch (error) {
      if (!(error instanceof Error && error.message.startsWith(`Cannot find package '${name}'`))) throw error;
      return standIn(`${variable} is set, but its package is missing. Run "npm install ${name}".`);
    }
  }
  return standIn(NONE_NAMED);
}

function standIn(advice: string): Membrane {
  console.warn(`Using a stand-in model, which has one fixed reply. ${advice}`);
  return {
    model: { id: 'stand-in', provider: 'earshot' },
    async *stream({ purpose }) {
      // Its one reply must never be kept as the summary of a history.
      if (purpose !== 'turn') throw new MembraneError(`The stand-in model only replies in turns. ${advice}`);
      yield {
        type: 'text',
        text: `[stand-in model] Your message is stored, but no model has read it. ${advice}`,
      };
      yield { type: 'finish', reason: 'stop' };
    },
  };
}
