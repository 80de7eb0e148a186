import Database from 'better-sqlite3';
import { AgentFramework, type Membrane, memoryStore, sqliteStore, tool } from 'earshot';
import { z } from 'zod';
import { type Contestant, checkSync, QUESTION, runTool, SYSTEM, TOOL } from '../script.ts';

async function start(membrane: Membrane, folder: string | undefined): Promise<AgentFramework> {
  const framework = await AgentFramework.create({
    store: folder ? sqliteStore(folder) : memoryStore(),
    membrane,
    agents: [{ name: 'helper', systemPrompt: SYSTEM, contextTokens: 100_000_000 }],
    tools: [tool({ ...TOOL, input: z.object({ id: z.string() }), run: runTool })],
  });
  await framework.start();
  return framework;
}

/** The store does not hand out its connection, which is the last to be given a pragma as it opens. */
async function startAndCheckSync(membrane: Membrane, folder: string): Promise<AgentFramework> {
  const { pragma } = Database.prototype;
  let connection: Database.Database | undefined;
  Database.prototype.pragma = function (this: Database.Database, ...rest) {
    connection = this;
    return pragma.apply(this, rest);
  };
  const framework = await start(membrane, folder);
  Database.prototype.pragma = pragma;
  await checkSync((name) => connection?.pragma(name, { simple: true }));
  return framework;
}

export const earshotWith =
  (membrane: Membrane): Contestant =>
  async (folder) => {
    const framework = await (folder ? startAndCheckSync(membrane, folder) : start(membrane, undefined));
    let conversations = 0;
    return {
      async converse(turns) {
        const conversation = `user ${++conversations}`;
        async function turn() {
          let text = '';
          for await (const event of framework.stream('helper', QUESTION, { conversation }))
            if (event.type === 'delta') text += event.text;
          await framework.runUntilIdle();
          return text;
        }
        for (let done = 0; done < turns; done++) await turn();
        return { turn };
      },
      close: () => framework.stop(),
    };
  };
