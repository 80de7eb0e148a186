import { parseArgs } from 'node:util';
import { printable } from '../core/text.js';
import { explain as explainMessage } from '../operator/explain.js';
import { type Command, UsageError } from './command.js';
import { chooseAgent, reading, STORE_HELP, STORE_OPTIONS } from './store-options.js';

export const explain: Command = {
  summary: 'Say why an agent answered a message, or why not',
  help: `Usage: earshot explain <message id> --store <where> [--channel <id>] [options]
       earshot explain --id <id> --store <where> [options]

Says which policy matched a message, when it was read, where the reply went and what became of
its wake. <message id> is its sender's (a server's own id, the eventId of a push, or the id of
an ask), or else one that "earshot inspect" shows. It only reads, so it works beside a running
host. It exits with 1 if there is no such message.

Options:
${STORE_HELP}
  --channel <id>        The message's channel, if several have that id
  --id <id>             An id that "earshot inspect" or history.list shows, and never a sender's
  --conversation <key>  Where to look (default: everywhere for a sender's id, else the main conversation)
  --json                Print the whole account as JSON`,

  async run(args, { signal, print }) {
    const text = { type: 'string' } as const;
    const options = { ...STORE_OPTIONS, id: text, channel: text };
    const { values, positionals } = parseArgs({ args, allowPositionals: true, options });
    const { id, channel: channelId, conversation } = values;
    const [messageId, ...more] = positionals;
    const target =
      id === undefined ? messageId && { messageId, channelId } : !messageId && !channelId && { id };
    if (!target || more.length > 0)
      throw new UsageError('Give one message id, with its --channel if need be, or else --id.');
    const explanation = await reading(values, signal, async (reader) => {
      const agent = await chooseAgent(reader.store, values.agent);
      const asGiven = await explainMessage(reader, agent, { ...target, conversation });
      if (asGiven.found || !messageId || channelId) return asGiven;
      // Some services give a message no id, and then the one that `inspect` shows is all that a user has.
      const byOwnId = await explainMessage(reader, agent, { id: messageId, conversation });
      return byOwnId.found ? byOwnId : asGiven;
    });
    print(printable(values.json ? JSON.stringify(explanation) : explanation.summary));
    if (!explanation.found) throw new Error('The message was not found.');
  },
};
