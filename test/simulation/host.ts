import { AgentFramework, memoryStore } from 'earshot';
import { pino } from 'pino';
import type { Model } from './model.js';
import { AGENTS } from './plan.js';
import { placeOf, type Service } from './service.js';
import { injected, never, type Stage } from './stage.js';

const READS = ['claim', 'entries', 'lookup', 'due', 'unread', 'locate', 'rows'];

const logger = pino({ level: 'silent' });

const chatOf = ({ agent, conversation }) => `${agent} ${conversation}`;

export const isInjected = (error) =>
  /injected: /.test(error?.message) || Boolean(error?.cause && isInjected(error.cause));

/** The machine: one store, and on it one process after another. */
export class Host {
  /** The process. Once it is dead, nothing more is stored, fired, posted or emitted by it. */
  life = { alive: false, framework: undefined, timers: new Set<() => void>(), unconfirmed: 0 };
  /** The store's coming failures. Each lets `skip` calls pass first. */
  faults = [];
  readonly #store = memoryStore();
  readonly #stage: Stage;
  readonly #plan;
  readonly #model: Model;
  readonly #service: Service;
  #random: number;

  constructor(stage: Stage, plan, model: Model, service: Service) {
    this.#stage = stage;
    this.#plan = plan;
    this.#model = model;
    this.#service = service;
    this.#random = plan.jitter;
  }

  async boot(): Promise<void> {
    const life = { alive: true, framework: undefined, timers: new Set<() => void>(), unconfirmed: 0 };
    this.life = life;
    try {
      const framework = await AgentFramework.create(this.#options(life));
      this.#listen(framework, life);
      life.framework = framework;
      await framework.start();
    } catch (error) {
      if (!isInjected(error)) this.#stage.record({ is: 'error', what: error.stack });
      else if (life.alive) await this.crash({ down: 1000 });
    }
  }

  async crash({ down }): Promise<void> {
    if (!this.life.alive) return;
    this.#stage.record({ is: 'fault', what: 'crash', unconfirmed: this.life.unconfirmed > 0 });
    await this.#replace(down);
  }

  async restart({ down }): Promise<void> {
    const { life } = this;
    if (!life.alive || !life.framework) return;
    this.#stage.record({ is: 'fault', what: 'restart' });
    await life.framework.stop();
    if (!life.alive) return;
    this.#stage.record({ is: 'fault', what: 'stopped', unconfirmed: life.unconfirmed > 0 });
    await this.#replace(down);
  }

  async #replace(down: number): Promise<void> {
    const { life } = this;
    life.alive = false;
    for (const cancel of life.timers) cancel();
    // The threads of a real process would die with it.
    if (this.#stage.threads) void life.framework?.stop();
    await this.#store.close();
    await this.#stage.wait({ ms: down });
    await this.boot();
  }

  #options(life) {
    const { agents, ambient, cramped, lastCheck } = this.#plan;
    const stage = this.#stage;
    const behavior = ambient === 'debounce' ? { debounce: 1000 } : ambient;
    const summarize = async (request, summaries) => {
      if (life.alive)
        stage.record({ is: 'summary', chat: chatOf(request), text: JSON.stringify(request.messages) });
      await stage.wait(summaries === 'slow' ? { ms: 1000 } : { ticks: 60 });
      if (summaries === 'failing') throw injected('the summary failed');
      return 'People talked.';
    };
    return {
      logger,
      beforePublish: lastCheck ? () => stage.wait({ ticks: 30 }) : undefined,
      store: this.#storeFor(life),
      clock: {
        now: () => stage.now(),
        after(ms, run) {
          const cancel = life.alive ? stage.after(ms, run) : () => {};
          life.timers.add(cancel);
          return cancel;
        },
      },
      membrane: { stream: (request) => this.#model.stream(request, life) },
      servers: this.#service.serversFor(life),
      tools: [this.#model.workTool(life)],
      gate: {
        policies: [{ name: 'chatter', match: { tagsAll: ['chat:ambient', 'chat:from-human'] }, behavior }],
      },
      // Giving a turn up after some crashes is a limit, and would excuse what is being looked for.
      limits: { turnAttempts: 100, ...(cramped && { idleConversations: 0, requestsInFlight: 1 }) },
      agents: agents.map(({ smallWindow, summaries, ...config }, index) => ({
        ...config,
        name: AGENTS[index],
        systemPrompt: 'You help.',
        enableTools: ['sleep', 'tune_out', ...(stage.threads ? ['code_execution'] : [])],
        compaction: { summarize: (request) => summarize(request, summaries) },
        ...(smallWindow && { contextTokens: stage.threads ? 4000 : 3500 }),
      })),
    };
  }

  #listen(framework, life): void {
    const on = (name, entry) =>
      framework.on(
        name,
        (event) => life.alive && this.#stage.record({ chat: chatOf(event), ...entry(event) }),
      );
    on('turn:started', ({ turn, locus, reason, resumed }) => ({
      is: 'turn',
      turn,
      place: locus && placeOf(locus),
      reason,
      resumed,
    }));
    on('request:finished', () => ({ is: 'stored' }));
    on('turn:ended', ({ turn, outcome }) => ({ is: 'ended', turn, outcome }));
    on('publish:settled', ({ key, delivered }) => ({ is: 'settled', key, delivered }));
    on('context:changed', ({ reason }) => ({ is: 'break', reason }));
    on('wake:dropped', ({ reason }) => ({ is: 'dropped', reason }));
    on('error', ({ error }) =>
      isInjected(error)
        ? { is: 'note', what: `told of ${error.code}` }
        : { is: 'error', what: `${error.message} ${error.cause?.stack ?? ''}` },
    );
    framework.on('draft:held', (draft) => this.#model.drafts.set(chatOf(draft), draft));
  }

  /** Each call takes a while to get there and to come back, so anything can happen on either side of it. */
  #storeFor(life) {
    const wrap =
      (method) =>
      async (...args) => {
        await this.#lag();
        if (!life.alive) return never();
        const fault = this.#faultFor(method);
        if (fault)
          this.#stage.record({
            is: 'fault',
            what: `${method} ${fault}`,
            unconfirmed: fault === 'fails-applied',
          });
        if (fault && fault !== 'fails-applied') throw injected('the store failed');
        const commits = Number(method === 'commit');
        life.unconfirmed += commits;
        const result = await this.#store[method](...args);
        await this.#lag();
        if (!life.alive) return never();
        // The events of a commit take some ticks more to get out.
        if (commits) this.#stage.after(0, () => life.unconfirmed--);
        if (fault) throw injected('the store failed');
        return result;
      };
    return new Proxy({}, { get: (_, method) => (method in this.#store ? wrap(method) : undefined) });
  }

  #faultFor(method: string): string | undefined {
    const [next] = this.faults;
    const applies = next && (next.how === 'read-fails' ? READS.includes(method) : method === 'commit');
    return applies && next.skip-- === 0 ? this.faults.shift().how : undefined;
  }

  #lag(): Promise<void> | undefined {
    if (this.#plan.jitter === 0) return undefined;
    this.#random = (Math.imul(this.#random, 1664525) + 1013904223) >>> 0;
    const roll = this.#random >>> 24;
    if (roll < 160) return undefined;
    return this.#stage.wait(roll < 250 ? { ticks: roll % 12 } : { ms: roll % 2 ? 1 : 400 });
  }
}
