import type { MembraneRequest } from 'earshot';
import { checkRequest } from 'earshot/testing';
import { answersIn, continuesTurn, locusOf } from './script.js';

/**
 * Judges a replay from outside: by what the server said and was handed, and by what the model was sent. It takes
 * the runtime's word only that the window moved, and then only if the request says so too.
 */
export class Checker {
  readonly counts = {
    addressed: 0,
    answered: 0,
    turns: 0,
    redundantTurns: 0,
    requests: 0,
    windowMoves: 0,
    summaries: 0,
    summaryBytes: 0,
    inputBytes: 0,
    prefixBytes: 0,
  };
  readonly violations: string[] = [];
  readonly #questions = new Map<number, { room: string; answers: number }>();
  /** The request before: its system prompt and tools, then each of its messages. */
  #previous: string[] = [];
  #moved = false;

  asked(number: number, room: string): void {
    this.counts.addressed++;
    this.#questions.set(number, { room, answers: 0 });
  }

  posted(room: string, text: string): void {
    const numbers = answersIn(text);
    if (numbers.length === 0)
      this.violations.push(`A post in ${room} answers nothing: ${JSON.stringify(text)}`);
    for (const number of numbers) {
      const question = this.#questions.get(number);
      if (question?.room === room) question.answers++;
      else this.violations.push(`Line ${number} was answered in the wrong channel, ${room}.`);
    }
  }

  windowMoved(): void {
    this.counts.windowMoves++;
    this.#moved = true;
  }

  requested(request: MembraneRequest): void {
    this.counts.requests++;
    if (request.purpose === 'summary') this.#countSummary(request);
    else {
      if (!continuesTurn(request)) this.#checkTurn(locusOf(request));
      this.#checkPrefix(request);
    }
    for (const problem of checkRequest(request)) {
      this.violations.push(`A provider would reject request ${this.counts.requests}: ${problem}`);
    }
  }

  finish(): void {
    for (const [number, { answers }] of this.#questions) {
      if (answers === 1) this.counts.answered++;
      else this.violations.push(`Line ${number} was answered ${answers} times in its channel.`);
    }
  }

  /** No cache holds any of it, so it counts against the share of prefixes. */
  #countSummary({ system, messages }: MembraneRequest): void {
    const bytes = bytesOf([{ system }, ...messages].map((part) => JSON.stringify(part)));
    this.counts.summaries++;
    this.counts.summaryBytes += bytes;
    this.counts.inputBytes += bytes;
  }

  #checkTurn(locus: string | undefined): void {
    this.counts.turns++;
    for (const { room, answers } of this.#questions.values()) if (room === locus && answers === 0) return;
    this.counts.redundantTurns++;
    this.violations.push(`Request ${this.counts.requests} starts a turn in ${locus} with nothing to answer.`);
  }

  #checkPrefix({ system, tools, messages }: MembraneRequest): void {
    const parts = [{ system, tools }, ...messages].map((part) => JSON.stringify(part));
    const changed = this.#previous.findIndex((part, index) => part !== parts[index]);
    const kept = changed < 0 ? this.#previous : this.#previous.slice(0, changed);
    this.counts.inputBytes += bytesOf(parts);
    this.counts.prefixBytes += bytesOf(kept);
    const excused =
      this.#moved && changed > 0 && /\[(earlier history|summary of the past)\]/.test(parts[1] ?? '');
    if (changed >= 0 && !excused) {
      this.violations.push(`Request ${this.counts.requests} does not begin with the one before.`);
    }
    this.#previous = parts;
    this.#moved = false;
  }
}

const bytesOf = (parts: string[]) => parts.reduce((sum, part) => sum + Buffer.byteLength(part), 0);
