import { unlessAborted } from '../core/abort.js';
import { messageOf } from '../core/errors.js';
import type { Membrane, MembraneEvent, MembraneRequest } from '../core/membrane.js';
import { checkRequest } from './check-request.js';
import { RecordedRequest } from './recorded-request.js';
import { eventsOf, type Reply, type Round, toReply } from './round.js';

export interface MockMembraneOptions {
  /** Answers every request once the script has run out. */
  fallback?: Round;
  /** Answers the requests for summaries, in place of the script. A list plays in order, and its last round repeats. */
  summary?: Round | readonly Round[];
  /** Takes each violation, in place of the unhandled rejection that fails the test. */
  onViolation?(violation: Error): void;
}

/** A model that plays a script, one round per request, and is as strict as a real provider. */
export class MockMembrane implements Membrane {
  readonly requests: RecordedRequest[] = [];
  /** Requests that a provider would reject or the script did not expect, and round functions that threw. */
  readonly violations: Error[] = [];
  readonly #script: Round[] = [];
  readonly #summaries: Round[];
  readonly #options: MockMembraneOptions;
  readonly #latest = new Map<string, RecordedRequest>();
  #calls = 0;

  constructor(script: readonly Round[] = [], options: MockMembraneOptions = {}) {
    this.#options = options;
    this.#summaries = [options.summary ?? []].flat();
    for (const round of script) this.add(round);
  }

  /** Those of `requests` that asked for a summary. */
  get summaries(): RecordedRequest[] {
    return this.requests.filter(({ purpose }) => purpose === 'summary');
  }

  /** Adds rounds to the end of the script. */
  add(...rounds: Round[]): this {
    this.#script.push(...rounds.map((round) => (typeof round === 'function' ? round : toReply(round))));
    return this;
  }

  /** Throws if there was a violation, or if a round of the script was never requested. */
  assertDone(): void {
    const problems = this.violations.map(messageOf);
    if (this.#script.length > 0) {
      problems.push(
        `The script has ${this.#script.length} unplayed round(s) after ${this.requests.length} request(s).`,
      );
    }
    if (problems.length > 0) throw new Error(problems.join('\n'));
  }

  stream(live: MembraneRequest): AsyncIterable<MembraneEvent> {
    const key = JSON.stringify([live.agent, live.conversation, live.purpose]);
    const request = new RecordedRequest(live, this.#latest.get(key));
    this.#latest.set(key, request);
    return this.#play(request, this.#replyTo(request, this.requests.push(request)));
  }

  async *#play(request: RecordedRequest, pending: Promise<Reply>): AsyncGenerator<MembraneEvent> {
    const { signal } = request;
    const reply = await unlessAborted(pending, signal);
    for await (const event of eventsOf(reply, signal, () => this.#freshId(request))) {
      signal.throwIfAborted();
      yield event;
    }
  }

  async #replyTo(request: RecordedRequest, number: number): Promise<Reply> {
    const problems = checkRequest(request);
    if (problems.length > 0) {
      return this.#violate(`A provider would reject request ${number}: ${problems.join('; ')}.`);
    }
    const round = this.#nextRound(request);
    if (round === undefined) {
      return this.#violate(
        `The script has no round for request ${number}. Add one, or a ${request.purpose === 'summary' ? 'summary' : 'fallback'}. The request ends:\n${request.text.slice(-500)}`,
      );
    }
    try {
      return toReply(typeof round === 'function' ? await round(request) : round);
    } catch (cause) {
      if (request.signal.aborted && cause === request.signal.reason) return { fail: cause };
      return this.#violate(`The round for request ${number} threw: ${messageOf(cause)}`, { cause });
    }
  }

  #nextRound({ purpose }: RecordedRequest): Round | undefined {
    const summaries = purpose === 'summary' ? this.#summaries : [];
    if (summaries.length > 1) return summaries.shift();
    return summaries[0] ?? this.#script.shift() ?? this.#options.fallback;
  }

  #violate(message: string, options?: ErrorOptions): Reply {
    const violation = new Error(message, options);
    this.violations.push(violation);
    // To the runtime a throw is only a failed turn. A test runner fails on an unhandled rejection.
    if (this.#options.onViolation) this.#options.onViolation(violation);
    else void Promise.reject(violation);
    return { fail: violation };
  }

  /** The history may hold the ids of another membrane, from before a restart. */
  #freshId({ messages }: RecordedRequest): string {
    const taken = new Set(
      messages.flatMap(({ content }) => content.map((block) => 'id' in block && block.id)),
    );
    do this.#calls++;
    while (taken.has(`call_${this.#calls}`));
    return `call_${this.#calls}`;
  }
}
