/** An `.mts` file is an ES module, whatever the folder's package.json says. */
export const CONFIG_NAME = 'earshot.config.mts';

const CONFIG = `import { freemem } from 'node:os';
import { tool } from 'earshot';
import { defineConfig, membraneFromEnv } from 'earshot/config';
import { terminalServer } from 'earshot/terminal';

const terminal = terminalServer({ author: 'you', speaker: 'helper' });

export default defineConfig({
  // Everything that the agent has heard and said. It survives restarts.
  storePath: './data',

  // The model that .env names (see .env.example), or else a stand-in that says that it is one.
  // To choose in code, write aiSdkMembrane(model) with any AI SDK model.
  membrane: await membraneFromEnv(),

  agents: [{ name: 'helper', systemPrompt: 'You look after this machine. Be brief, and write plain text.' }],

  tools: [tool({ name: 'free_memory', description: 'Free memory, in bytes.', run: () => freemem() })],

  // Where the agent listens and speaks. See also earshot/irc, earshot/discord and earshot/mcpl.
  servers: [terminal],

  // The place to listen to events, set schedules or serve HTTP.
  onStart(framework, { stop }) {
    framework.on('tool:started', ({ tool }) => terminal.note(\`Calling \${tool}.\`));
    if (process.stdin.isTTY) {
      terminal.note('Type a message.');
      // The prompt takes Ctrl-C for itself.
      terminal.closed.then(stop);
    }
  },
});
`;

const ENV = `# Copy this file to .env, and fill in one of the three. The first that is set is used.

# Any OpenAI-compatible server: npm install @ai-sdk/openai-compatible
# The address is like http://localhost:11434/v1, and EARSHOT_MODEL must be set too.
EARSHOT_BASE_URL=
EARSHOT_API_KEY=

# Anthropic: npm install @ai-sdk/anthropic
ANTHROPIC_API_KEY=

# OpenAI: npm install @ai-sdk/openai
OPENAI_API_KEY=

# The name of the model.
EARSHOT_MODEL=
`;

/** What must stay out of a repository: the keys, and what people have said. */
export const SECRETS = ['.env', 'data/'];

const PACKAGE = { private: true, type: 'module', scripts: { start: 'earshot run', chat: 'earshot chat' } };

export const FILES: Readonly<Record<string, string>> = {
  [CONFIG_NAME]: CONFIG,
  '.env.example': ENV,
  '.gitignore': `${['node_modules/', ...SECRETS].join('\n')}\n`,
  'package.json': `${JSON.stringify(PACKAGE, null, 2)}\n`,
};
