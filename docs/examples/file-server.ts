// A channel server of your own. Its chat service is a text file, to which everybody appends "name: text" lines.
import { appendFileSync, type FSWatcher, readFileSync, watch } from 'node:fs';
import { appendFile } from 'node:fs/promises';
import { AgentFramework, type ChannelPort, type ChannelServer } from 'earshot';
import { modelOr } from './model.ts';

function fileServer(path: string, nick: string): ChannelServer {
  let watcher: FSWatcher | undefined;
  // Each start replays the whole file. The runtime knows a repeat by its messageId, so none is answered twice.
  let linesRead = 0;

  async function hear(port: ChannelPort, line: string, number: number): Promise<void> {
    const [, name, text] = /^([\w-]+): (.+)/.exec(line.trim()) ?? [];
    if (!name || !text || name === nick) return;
    const { accepted, reason } = await port.incoming({
      channelId: 'room',
      messageId: `line-${number}`,
      author: { id: name, name },
      content: text,
      tags: [text.includes(`@${nick}`) ? 'chat:addressed' : 'chat:ambient', 'chat:from-human'],
    });
    if (!accepted) throw new Error(`Line ${number} was not accepted: ${reason}`);
  }

  function catchUp(port: ChannelPort): void {
    // What follows the last newline is still being written.
    for (const line of readFileSync(path, 'utf8').split('\n').slice(linesRead, -1)) {
      hear(port, line, ++linesRead).catch(port.report);
    }
  }

  return {
    id: 'file',
    start(port) {
      port.register([{ id: 'room', label: 'room' }]);
      appendFileSync(path, '');
      watcher = watch(path, (change) => change === 'change' && catchUp(port));
      catchUp(port);
    },
    stop: () => watcher?.close(),
    async publish({ text }) {
      // Every line gets the nick, so that the model cannot write one as somebody else.
      await appendFile(path, `${text.replace(/^/gm, `${nick}: `)}\n`);
      return { delivered: true };
    },
  };
}

const framework = await AgentFramework.create({
  storePath: './data/file-server',
  membrane: await modelOr('Hello.\nI have read all that was said before.'),
  agents: [{ name: 'helper', systemPrompt: 'You help in a chat. Be brief.' }],
  servers: [fileServer('./data/room.txt', 'helper')],
});
await framework.start();
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => framework.stop());
console.log("Try: echo 'ada: @helper hello' >> data/room.txt; tail -f data/room.txt");
