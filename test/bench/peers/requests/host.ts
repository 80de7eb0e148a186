import type { Contender, Heard, Runtime, Stage } from './play.js';

// What a peer needs from its host to sit in a chat. None of it counts against the peer.

/** The least that tells a model who said what, and where. */
export const lineOf = ({ channelId, author, text }: Heard) => `[#${channelId}] ${author}: ${text}`;

export function post({ meter }: Stage, reply: string): void {
  for (const [, room = '', text = ''] of reply.matchAll(/>>>#(\S+) ([^>]*)/g)) meter.posted(room, text);
}

/** Lines that no request has carried yet. */
export class Backlog {
  #lines: string[] = [];
  addressed = false;

  add(message: Heard): void {
    this.#lines.push(lineOf(message));
    this.addressed ||= message.addressed;
  }

  /** All of them as one text, or none. */
  take(): string[] {
    const lines = this.#lines.splice(0);
    this.addressed = false;
    return lines.length > 0 ? [lines.join('\n')] : [];
  }
}

/** Runs a peer's loop on new input, to its reply. Before each request, the loop adds what `late` returns. */
type Run = (input: string[], late: () => string[]) => Promise<string>;

/** Both settings of a peer that has no queue of its own. Two runs at once would each miss the other's history. */
export function queued(name: string, hook: string, create: (stage: Stage) => Run): Contender {
  const inTurn = (stage: Stage) => {
    let last = Promise.resolve();
    return (run: () => Promise<string> | string) => {
      last = last.then(run).then((reply) => post(stage, reply));
      return last;
    };
  };
  return {
    name,
    best: `The host holds messages until one is addressed, and ${hook} adds those that come during a run`,
    asItComes(stage): Runtime {
      const [run, queue] = [create(stage), inTurn(stage)];
      return { hear: (message) => queue(() => run([lineOf(message)], () => [])) };
    },
    atItsBest(stage): Runtime {
      const [run, queue, backlog] = [create(stage), inTurn(stage), new Backlog()];
      return {
        hear(message) {
          backlog.add(message);
          return queue(() => (backlog.addressed ? run(backlog.take(), () => backlog.take()) : ''));
        },
      };
    },
  };
}
