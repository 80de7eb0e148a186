import { type ChildProcess, type ForkOptions, fork, type Serializable } from 'node:child_process';
import { once } from 'node:events';

/** A Node process that answers each message with one. By default it runs with no loader. */
export class Child<Question extends Serializable, Answer> {
  readonly #process: ChildProcess;
  readonly #exited: Promise<unknown>;
  readonly #name: string;

  constructor(file: URL, args: string[], options: ForkOptions = {}) {
    // LangChain sends traces when the environment tells it to.
    const env = Object.entries(process.env).filter(([name]) => !/^LANG(CHAIN|SMITH)_/.test(name));
    this.#process = fork(file, args, { execArgv: [], env: Object.fromEntries(env), ...options });
    this.#exited = once(this.#process, 'exit');
    this.#name = [file.pathname, ...args].join(' ');
  }

  async ask(question: Question): Promise<Answer> {
    this.#process.send(question);
    const [answer] = await Promise.race([once(this.#process, 'message'), this.#exited.then(() => [])]);
    if (answer === undefined) throw new Error(`${this.#name} ended with no answer.`);
    return answer;
  }

  async stop(): Promise<void> {
    this.#process.kill();
    await this.#exited;
  }
}
