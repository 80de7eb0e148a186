import { randomUUID } from 'node:crypto';
import type { Interface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';
import { messageOf } from '../../core/errors.js';
import type { ChannelPort, ChannelServer, OutgoingPost, PublishResult } from '../../core/server.js';
import { Screen } from './screen.js';

export interface TerminalOptions {
  /** Standard input by default. */
  input?: Readable;
  /** Standard output by default. */
  output?: Writable;
  /** The server's id, `terminal` by default. */
  id?: string;
  /** The id and label of its one channel, `terminal` by default. */
  channel?: string;
  /** The name of whoever types, `user` by default. */
  author?: string;
  /** The name shown before each post, `agent` by default. */
  speaker?: string;
}

export interface TerminalServer extends ChannelServer {
  /** Resolves at end of input, Ctrl-C or `stop`, once every typed line has its receipt. Posts still print. */
  readonly closed: Promise<void>;
  /** Prints a status line of the host's. No agent hears it. */
  note(text: string): void;
  stop(): Promise<void>;
}

/** A chat of one channel on a terminal, or on any pair of streams. */
export function terminalServer(options: TerminalOptions = {}): TerminalServer {
  const { id = 'terminal', channel = 'terminal', author = 'user', speaker = 'agent' } = options;
  const screen = new Screen(options.input ?? process.stdin, options.output ?? process.stdout);
  const note = (text: string) => void screen.print('-- ', text);

  let reader: Interface | undefined;
  let acknowledged = Promise.resolve();
  let closed = Promise.withResolvers<void>();
  let started = false;

  async function send(port: ChannelPort, content: string): Promise<void> {
    try {
      const { accepted, reason = 'no reason was given' } = await port.incoming({
        channelId: channel,
        messageId: randomUUID(),
        author: { id: author, name: author },
        content,
        tags: ['chat:addressed', 'chat:from-human'],
      });
      if (!accepted) note(`Not sent: ${reason}\n${content}`);
    } catch (error) {
      note(`May not have been sent: ${messageOf(error)}\n${content}`);
    }
  }

  return {
    id,
    note,

    get closed() {
      return closed.promise;
    },

    start(port: ChannelPort): void {
      port.register([{ id: channel, label: channel }]);
      if (started) closed = Promise.withResolvers<void>();
      started = true;
      const { resolve } = closed;
      reader = screen.read(`${author}> `);
      if (!reader) resolve(acknowledged);
      reader
        ?.on('line', (line) => {
          const content = line.replace(/^\uFEFF/, '');
          if (content.trim() !== '') acknowledged = acknowledged.then(() => send(port, content));
        })
        .on('error', (error) => {
          note(`No more input can be read: ${messageOf(error)}`);
          reader?.close();
        })
        .on('close', () => resolve(acknowledged));
    },

    async stop(): Promise<void> {
      reader?.close();
      reader = undefined;
      closed.resolve(acknowledged);
      await acknowledged;
    },

    async publish({ text }: OutgoingPost): Promise<PublishResult> {
      const error = await screen.print(`${speaker}> `, text);
      return error
        ? { delivered: false, reason: `the output failed: ${error.message}` }
        : { delivered: true };
    },
  };
}
