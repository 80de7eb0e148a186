import { MAIN_CONVERSATION } from 'earshot';
import { Host, isInjected } from './host.js';
import type { Logged } from './log.js';
import { Model } from './model.js';
import { AGENTS } from './plan.js';
import { Service } from './service.js';
import { Stage } from './stage.js';

/** What a caller may be told without anything being wrong. */
const REFUSALS = [
  'not-running',
  'invalid-input',
  'asleep',
  'paused',
  'aborted',
  'store-failed',
  'turn-failed',
];

/** Plays a plan, lets the runtime come to rest, and returns all that was seen from outside. */
export async function play(plan): Promise<Logged[]> {
  const stage = new Stage();
  const model = new Model(stage, plan.replies);
  const service = new Service(stage, plan);
  const host = new Host(stage, plan, model, service);
  const agents = AGENTS.slice(0, plan.agents.length);
  const waiting = new Set<{ what: string; life: Host['life'] }>();
  const entries = (is) => stage.log.filter((entry) => entry.is === is);
  if (plan.replies.some(({ reply }) => reply.kind === 'script'))
    stage.threads = () => host.life.framework?.runUntilIdle();

  /** A call of the host's. It has to settle, unless its process dies first. */
  async function call(what: string, work) {
    const { life } = host;
    if (!life.alive || !life.framework) return undefined;
    const entry = { what, life };
    waiting.add(entry);
    const outcome = await work(life.framework).then(
      (value) => ({ value }),
      (error) => ({ error }),
    );
    waiting.delete(entry);
    const { error } = outcome;
    if (error && !REFUSALS.includes(error.code) && !isInjected(error))
      stage.record({ is: 'error', what: `${what}: ${error.stack}` });
    return life.alive ? outcome : undefined;
  }

  async function ask({ chat, id, own, steer, leaves }) {
    const token = stage.token('m');
    const [agent] = chat.split(' ');
    const conversation = own ? 'own' : undefined;
    const leaving = new AbortController();
    const outcome = await call(`ask ${token}`, (framework) => {
      stage.record({ is: 'asked', token, chat, id: id ?? token, own, steer });
      if (leaves) void stage.wait(leaves).then(() => leaving.abort(new Error('injected: the caller left')));
      return framework.ask(agent, token, { conversation, id: id ?? token, steer, signal: leaving.signal });
    });
    if (outcome)
      stage.record({ is: 'answer', token, text: outcome.value?.text, error: outcome.error?.message });
  }

  const agentAt = (index: number) => agents[index % agents.length];
  const chatAt = (index: number) => {
    const requests = entries('request');
    return requests.at(-1 - (index % requests.length))?.chat ?? `${agents[0]} ${MAIN_CONVERSATION}`;
  };

  const actions = {
    message: (action) => service.message(action),
    duplicate: (action) => service.duplicate(action),
    edit: (action) => service.edit(action),
    delete: (action) => service.delete(action),
    notice: (action) => service.notice(action),
    crash: (action) => host.crash(action),
    restart: (action) => host.restart(action),
    'store-fault': (action) => host.faults.push({ ...action }),
    ask: (action) =>
      ask({ ...action, chat: `${agentAt(action.index)} ${action.own ? 'own' : MAIN_CONVERSATION}` }),
    'ask-again': ({ index }) => {
      const asked = entries('asked');
      return asked.length > 0 && ask(asked[index % asked.length]);
    },
    async branch({ index, how }) {
      const chat = chatAt(index);
      const [agent, conversation] = chat.split(' ');
      await call(how, async ({ branches }) => {
        const name = how === 'switch' && (await branches.list(agent, { conversation })).at(-1).name;
        stage.record({ is: 'branching', chat, how });
        const changing = name
          ? branches.switch(agent, name, { conversation })
          : branches[how](agent, { conversation });
        await changing.finally(() => stage.record({ is: 'branched', chat, how }));
      });
    },
    compact: ({ index }) => call('compact', (framework) => framework.compact(...chatAt(index).split(' '))),
    abort({ index }) {
      stage.record({ is: 'aborting', chat: chatAt(index) });
      return call('abort', (framework) => framework.abort(...chatAt(index).split(' ')));
    },
    async pause({ index, lasts }) {
      stage.record({ is: 'note', what: 'pause' });
      await call('pause', (framework) => framework.pause(agentAt(index)));
      await stage.wait(lasts);
      await call('resume', (framework) => framework.resume(agentAt(index)));
    },
  };

  async function comeToRest(work) {
    let done = false;
    void work().then(
      () => {
        done = true;
      },
      (error) => stage.record({ is: 'error', what: error.stack }),
    );
    if (!(await stage.runOut())) stage.record({ is: 'restless', what: 'timers keep firing' });
    else if (!done) stage.record({ is: 'restless', what: 'nothing more happens, and yet it is not idle' });
  }

  await comeToRest(async () => {
    await host.boot();
    for (const { after, action } of plan.steps) {
      await stage.wait(after);
      void actions[action.kind](action);
    }
  });
  host.faults = [];
  await comeToRest(async () => {
    // A crash or a failure may have come between a pause and its end.
    if (plan.steps.some(({ action }) => action.kind === 'pause'))
      for (const agent of agents) await host.life.framework.resume(agent);
    await host.life.framework.runUntilIdle();
  });
  for (const { what, life } of waiting)
    if (life.alive) stage.record({ is: 'restless', what: `${what} never settled` });
  stage.record({ is: 'rest' });

  model.behave();
  service.behave();
  await comeToRest(async () => {
    // What wakes nobody, or had its turn aborted, is shown only by a later turn.
    const unshown = entries('sent').filter(
      ({ ambient }) => (ambient && plan.ambient === 'defer') || entries('aborting').length > 0,
    );
    for (const place of new Set(unshown.map(({ place }) => place))) service.message({ place });
  });
  await comeToRest(async () => {
    const { framework } = host.life;
    for (const chat of new Set(entries('request').map(({ chat }) => chat))) {
      const [agent, conversation] = chat.split(' ');
      const { data } = await framework.executeToolCall(agent, 'drafts', { action: 'list' }, { conversation });
      if (data.length > 0) stage.record({ is: 'drafts', chat, text: data.map(({ text }) => text).join(' ') });
    }
    await framework.stop();
  });
  return stage.log;
}
