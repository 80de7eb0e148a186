import { join } from 'node:path';
import { BACKGROUND_CONTEXT as context } from '@earendil-works/chord/context';
import { createAssistantMessageEventStream } from '@earendil-works/pi-ai';
import { createModels, createProvider } from '@earendil-works/pi-ai/models';
import {
  createRegistry,
  defineExtension,
  defineTool,
  Harness,
  MemoryStorage,
} from '@earendil-works/pi-durable';
import { SqliteStorage } from '@earendil-works/pi-durable/storage/sqlite';
import { openNodeSqliteDatabase } from '@earendil-works/pi-durable/storage/sqlite/node';
import { obj, str } from '@earendil-works/pi-schema';
import { type Contestant, checkSync, pastTurns, QUESTION, runTool, SYSTEM, TOOL } from '../script.ts';
import { model, pastTurn, streamWith } from './pi-provider.ts';

const KINDS = {
  user: 'pi.user',
  assistant: 'pi.assistant',
  toolResult: 'pi.tool-result',
  system: 'pi.system',
};

const stream = streamWith(createAssistantMessageEventStream);
const models = createModels();
models.setProvider(
  createProvider({
    id: model.provider,
    auth: { apiKey: { name: 'None', resolve: async () => ({ auth: {} }) } },
    models: [model],
    api: { stream, streamSimple: stream },
  }),
);

const buildStatus = defineTool({
  ...TOOL,
  parameters: obj({ id: str() }),
  execute: async (input) => ({ output: [{ type: 'text', text: runTool(input) }] }),
});

/** The two steps of `openNodeSqliteStorage`, with a look at the connection between them. */
async function openSqlite(folder: string) {
  const database = await openNodeSqliteDatabase(join(folder, 'pi.sqlite'));
  await checkSync(async (name) => (await database.get(`PRAGMA ${name}`))?.[name]);
  return SqliteStorage.open(database);
}

export default (async (folder) => {
  const registry = createRegistry();
  registry.install(defineExtension({ name: 'builds', tools: [buildStatus] }));
  const storage = folder ? await openSqlite(folder) : new MemoryStorage();
  const harness = await Harness.open(storage, { models, registry }, context);
  const agent = { model: { provider: model.provider, modelId: model.id }, instructions: SYSTEM };
  return {
    async converse(turns) {
      const conversation = await harness.createConversation(
        { ownership: { kind: 'ownerless' }, agent },
        context,
      );
      if (turns > 0)
        await conversation.commit(async (tx) => {
          for (const message of pastTurns(turns, pastTurn))
            await tx.appendEntry(conversation.id, { kind: KINDS[message.role], model: [message] });
        }, context);

      // A watch shows a partial response every 100 ms, so from this model it gets each response whole.
      const watch = await conversation.watch(context);
      let seen = watch.value.entries.at(-1)?.id;
      let text = '';
      let replied = Promise.withResolvers<void>();
      watch.start(async (call) => {
        if (call.kind !== 'value') return;
        const { entries } = call.value;
        for (const entry of entries.slice(entries.findLastIndex(({ id }) => id === seen) + 1)) {
          seen = entry.id;
          const message = entry.model?.[0];
          if (message?.role !== 'assistant') continue;
          for (const block of message.content) if (block.type === 'text') text += block.text;
          if (message.stopReason !== 'toolUse') replied.resolve();
        }
      });
      return {
        async turn() {
          text = '';
          replied = Promise.withResolvers();
          const submission = await conversation.submit({ type: 'input', content: QUESTION }, context);
          const { status } = await submission.wait(context);
          if (status === 'done') await replied.promise;
          return text;
        },
        close: () => watch.stop(),
      };
    },
    close: () => harness.close(context),
  };
}) satisfies Contestant;
