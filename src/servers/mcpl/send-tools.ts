import { z } from 'zod';
import type { Sends } from '../../core/tool.js';
import type { ListedTool, ToolInput } from '../mcp/listed-tool.js';
import { recipient } from './descriptor.js';
import { type Directory, threadIn } from './directory.js';

const SEND_TOOLS = ['send_message', 'reply_message', 'send_dm', 'send_file', 'send_files'];

const rawId = z.union([z.string().trim().min(1), z.int().transform(String)]);

/** The first of these arguments that holds an id. */
const idIn = (input: ToolInput, ...names: string[]): string | undefined =>
  names.map((name) => rawId.safeParse(input[name]).data).find((value) => value !== undefined);

/** Says where a call of one of the usual send tools went, so that it counts as an answer there. */
export function sendsOf({ name }: ListedTool, directory: Directory): Sends<ToolInput> | undefined {
  if (!SEND_TOOLS.includes(name)) return undefined;
  return {
    // Only the server knows which of these it posts, so `beforePublish` is shown them all.
    text: ({ content, text, message }) =>
      [content, text, message].filter((each) => typeof each === 'string' && each !== '').join('\n'),
    channel(input) {
      const userId = name === 'send_dm' ? idIn(input, 'userId', 'user_id') : undefined;
      const given = idIn(input, 'channelId', 'channel_id', 'channel', 'chatId', 'chat_id');
      const [match, other] = directory.match(userId ? recipient(userId) : (given ?? ''));
      // What is no id may be a label, which the runtime can match.
      const channelId = match ?? (userId ? undefined : given);
      if (channelId === undefined || other) return undefined;
      return {
        channelId,
        threadId: threadIn(directory.known(channelId), idIn(input, 'threadId', 'thread_id')),
      };
    },
  };
}
