import { AgentFramework, memoryStore } from 'earshot';

let threads = 0;
process.on('worker', (worker) => {
  threads++;
  worker.on('exit', () => threads--);
});

const framework = await AgentFramework.create({
  store: memoryStore(),
  membrane: { async *stream() {} },
  agents: [{ name: 'helper', systemPrompt: '', enableTools: ['code_execution'] }],
});
await framework.start();
const run = async (code, background) =>
  (await framework.executeToolCall('helper', 'code_execution', { action: 'run', code, background })).data
    .status;

const stops = process.argv[2] === 'stop';
const before = threads;
if (stops) await run('for (;;);', true);
const results = [await run('return 1'), await run('return 2')];
const after = threads;
if (stops) await framework.stop();
console.log(JSON.stringify({ before, results, after, stopped: stops ? threads : undefined }));
