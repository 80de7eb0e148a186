import type { Membrane } from 'earshot';
import { membraneFromEnv } from 'earshot/config';
import { MockMembrane, type Round } from 'earshot/testing';

const { EARSHOT_BASE_URL, ANTHROPIC_API_KEY, OPENAI_API_KEY } = process.env;

export const hasModel = Boolean(EARSHOT_BASE_URL || ANTHROPIC_API_KEY || OPENAI_API_KEY);

/** The model that the environment names. Without one, `script` answers every request, and the user is told so. */
export async function modelOr(script: Round): Promise<Membrane> {
  if (hasModel) return membraneFromEnv();
  console.log(
    'SCRIPTED MODEL: its replies are fixed. For a real one, set ANTHROPIC_API_KEY or OPENAI_API_KEY.',
  );
  return new MockMembrane([], { fallback: script, summary: 'A scripted summary.' });
}
