import assert from 'node:assert/strict';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { AgentFramework, type OutgoingPost, tool } from 'earshot';
import { Latch, MockChannelServer, MockMembrane } from 'earshot/testing';
import { pino } from 'pino';

const LABEL = `SCRIPTED DEMONSTRATION: no model is called, and what the people and the agent say is a script.
The runtime and its SQLite store are real, and each "--" line reports something that they did.
For a real chat, set ANTHROPIC_API_KEY, OPENAI_API_KEY, or EARSHOT_BASE_URL and EARSHOT_MODEL.`;

const heading = (text: string) => console.log(`\n${text}`);
const note = (text: string) => console.log(`     -- ${text}`);

/** A chat service in memory that prints what is said in it. */
class PrintedChat extends MockChannelServer {
  async type(author: string, text: string): Promise<void> {
    console.log(`   ${author}> ${text}`);
    const { accepted, reason } = await this.say('general', text, { author });
    assert(accepted, reason);
  }

  override publish(post: OutgoingPost) {
    console.log(`   helper> ${post.text}`);
    return super.publish(post);
  }
}

type Stage = Awaited<ReturnType<typeof openStage>>;

/** A framework with a model and a chat of its own, so that only the store outlives it. */
async function openStage(storePath: string) {
  const chat = new PrintedChat();
  // A request that the script did not expect is reported by `assertDone`, after which the store is cleared away.
  const model = new MockMembrane([], { onViolation() {} });
  const build = new Latch();
  const framework = await AgentFramework.create({
    storePath,
    membrane: model,
    agents: [{ name: 'helper', systemPrompt: 'You help in the team chat.' }],
    tools: [tool({ name: 'check_builds', description: 'Slow.', run: (_, ctx) => build.wait(ctx.signal) })],
    servers: [chat],
    logger: pino({ level: 'error' }),
  });
  framework.on('turn:started', ({ reason }) => note(`turn started by ${reason}`));
  framework.on('tool:started', ({ tool }) => note(`calling ${tool}`));
  framework.on('skip:refused', ({ value }) => note(`refused wake_in_seconds: ${JSON.stringify(value)}`));
  framework.on('wake:dropped', ({ reason }) => note(`wake dropped: already ${reason}`));
  framework.on('turn:ended', ({ outcome, rounds }) => note(`turn ended: ${outcome} (requests: ${rounds})`));
  await framework.start();
  return { framework, chat, model, build };
}

/** Resolves once a post has settled, or after 10 s without one. */
function nextPost(framework: AgentFramework): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, 10_000);
    framework.on('publish:settled', () => resolve(clearTimeout(timer)));
  });
}

async function hearMidTurn({ framework, chat, model, build }: Stage): Promise<void> {
  heading('1. A message that comes during a tool call is answered in the same turn.');
  model.add({ calls: [{ name: 'check_builds' }] }, 'Main is green, and so is the release branch.');
  const dropped: string[] = [];
  framework.on('wake:dropped', ({ reason }) => dropped.push(reason));
  await chat.type('ada', 'Is main green?');
  await build.reached;
  await chat.type('bob', 'And the release branch?');
  build.release();
  await framework.runUntilIdle();

  model.assertDone();
  assert(model.requests[1]?.addedText.includes('And the release branch?'), 'The model did not hear bob.');
  assert(dropped.includes('answered'), "The wake of bob's message was not dropped as answered.");
}

async function wakeItself({ framework, chat, model }: Stage): Promise<void> {
  heading('2. The agent sets its own alarm. A wrong value is refused, and it corrects itself.');
  const skip = (wake_in_seconds: unknown) => ({
    calls: [{ name: 'skip_reply', input: { reason: 'remind ada', wake_in_seconds } }],
  });
  model.add(
    skip('soon'),
    ({ results: [result] }) => {
      const [block] = result?.content ?? [];
      assert(result?.isError && block?.type === 'text', '"soon" was not refused.');
      note(`the model reads: ${block.text}`);
      return skip(2);
    },
    ({ addedText }) => {
      assert(addedText.includes('[self-wake]'), 'The turn was not started by the self-wake.');
      return 'ada, this is your reminder to deploy.';
    },
  );
  await chat.type('ada', 'Remind me to deploy, soon.');
  await nextPost(framework);
  await framework.runUntilIdle();

  model.assertDone();
  assert(chat.texts().at(-1)?.includes('reminder'), 'The reminder was not delivered.');
}

async function remember({ framework, chat, model }: Stage, before: MockMembrane): Promise<void> {
  const history = before.requests.at(-1)?.text;
  model.add(({ text, messages }) => {
    assert(history && text.startsWith(history), 'The history did not survive the restart.');
    note(`the request has ${messages.length} messages, and begins with the last one before the restart`);
    return 'You asked about the release branch.';
  });
  await chat.type('bob', 'What did I ask you?');
  await framework.runUntilIdle();

  model.assertDone();
  assert(chat.posts.length === 1, 'The restarted agent did not post exactly once.');
}

/** Throws if anything that it means to show does not happen. */
export async function demonstrate(): Promise<void> {
  console.log(LABEL);
  const storePath = await mkdtemp(join(tmpdir(), 'earshot-demonstration-'));
  let stage: Stage | undefined;
  try {
    stage = await openStage(storePath);
    await hearMidTurn(stage);
    await wakeItself(stage);
    const before = stage.model;

    heading('3. The framework stops, and a new one opens the same store.');
    await stage.framework.stop();
    stage = await openStage(storePath);
    await remember(stage, before);
  } finally {
    await stage?.framework.stop();
    await rm(storePath, { recursive: true });
  }
}
