import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { AgentFramework, type FrameworkOptions, type Membrane, type MembraneEvent } from 'earshot';
import { pino } from 'pino';

export interface Case {
  name: string;
  /** What `usual` counts. */
  unit: string;
  usual: number;
  /** Returns the work to time, which throws unless its outcome is right. */
  prepare(size: number, rig: Rig): Promise<() => Promise<unknown>>;
}

type Options = Partial<FrameworkOptions> & { agent?: object };

/** The frameworks of one sample, each on SQLite in a folder of its own. */
export class Rig {
  readonly #folder = mkdtempSync(join(tmpdir(), 'earshot-bench-'));
  readonly #paths = new Map<AgentFramework, string>();
  readonly #errors: Error[] = [];

  async start({ agent, storePath = this.#newPath(), ...options }: Options): Promise<AgentFramework> {
    const framework = await AgentFramework.create({
      storePath,
      logger: pino({ level: 'silent' }),
      membrane: replying('Noted.'),
      agents: [{ name: 'helper', systemPrompt: 'You help.', ...agent }],
      ...options,
    });
    this.#paths.set(framework, storePath);
    framework.on('error', ({ error }) => this.#errors.push(error));
    await framework.start();
    return framework;
  }

  /** Returns the path of a copy of the store's files as they are this instant, which is what a crash leaves. */
  async crash(framework: AgentFramework): Promise<string> {
    const copy = this.#newPath();
    cpSync(this.#paths.get(framework) ?? '', copy, { recursive: true });
    await framework.stop();
    return copy;
  }

  async close(): Promise<void> {
    const [error] = this.#errors;
    for (const framework of this.#paths.keys()) await framework.stop();
    rmSync(this.#folder, { recursive: true });
    if (error) throw error;
  }

  #newPath(): string {
    return mkdtempSync(join(this.#folder, 'store-'));
  }
}

export const range = (length: number) => Array.from({ length }, (_, n) => n);

/** Sentences in paragraphs, from 20,000 words of which the first are far the most common. */
export function prose(length: number, seed = 1): string {
  const words: string[] = [];
  for (let [state, left] = [seed, length]; left > 0;) {
    state = (state * 48_271) % 2_147_483_647;
    const gap = words.length % 60 === 59 ? '.\n\n' : words.length % 12 === 11 ? '. ' : ' ';
    const word = `w${Math.floor(20_000 ** (state / 2_147_483_647)).toString(26)}`;
    const spelled = word.replace(/\d/g, (digit) => 'qrstuvwxyz'.charAt(Number(digit))) + gap;
    words.push(spelled);
    left -= spelled.length;
  }
  return `${words.join('').slice(0, length - 1)}.`;
}

/** About a token each. */
export const deltasOf = (text: string): string[] => text.match(/.{1,4}/gs) ?? [];

/** A model that never waits, and plays what `events` makes of each request. */
export const model = (events: (request: Parameters<Membrane['stream']>[0]) => MembraneEvent[]): Membrane => ({
  async *stream(request) {
    const played = events(request);
    for (const event of played) yield event;
    yield { type: 'finish', reason: played.at(-1)?.type === 'tool-call' ? 'tool-calls' : 'stop' };
  },
});

export function replying(text: string): Membrane {
  const events = deltasOf(text).map((delta) => ({ type: 'text' as const, text: delta }));
  return model(() => events);
}
