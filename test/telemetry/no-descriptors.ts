import { openSync } from 'node:fs';
import { devNull } from 'node:os';
import { AgentFramework, memoryStore } from 'earshot';
import { MockMembrane } from 'earshot/testing';

// A host with the default logger, whose first error comes when it can open no more files.
const framework = await AgentFramework.create({
  store: memoryStore(),
  membrane: new MockMembrane([{ fail: new Error('no socket') }]),
  agents: [{ name: 'helper', systemPrompt: 'You help.' }],
});
await framework.start();
try {
  for (;;) openSync(devNull, 'r');
} catch {
  await framework.ask('helper', 'Hello').catch(({ code }) => console.log(code));
}
await framework.stop();
