import { ManualClock } from 'earshot/testing';
import { question } from '../../replay/script.js';
import { ADDRESSED, type Line, withPlainRooms } from '../../replay/traffic.js';
import { Meter } from './meter.js';
import { type Part, type Reply, respond } from './model.js';

export type Heard = Line & { addressed: boolean };

/** The world around a runtime. */
export interface Stage {
  clock: ManualClock;
  rooms: string[];
  meter: Meter;
  /** The time that one request takes. */
  think(): Promise<void>;
  model(parts: Part[]): Promise<Reply>;
  lookUp(): Promise<string>;
}

export interface Runtime {
  /** May resolve as late as the answer: the next message does not wait for it. */
  hear(message: Heard): unknown;
  stop?(): Promise<unknown>;
}

export type Start = (stage: Stage) => Runtime | Promise<Runtime>;

export interface Contender {
  name: string;
  asItComes: Start;
  atItsBest: Start;
  /** What `atItsBest` changes. */
  best: string;
}

export interface Pace {
  requestMs: number;
  /** Without it, the model answers with no look-up. */
  toolMs?: number;
}

/** Plays traffic to a runtime on a manual clock. Times are fixed, so no runtime draws luckier ones. */
export async function play(
  start: Start,
  traffic: readonly Line[],
  { requestMs, toolMs }: Pace,
): Promise<Meter> {
  const clock = new ManualClock();
  const meter = new Meter();
  const { lines, rooms } = withPlainRooms(traffic);
  const wait = (ms = 0) => new Promise<void>((resume) => clock.after(ms, resume));
  const think = () => wait(requestMs);
  const runtime = await start({
    clock,
    rooms,
    meter,
    think,
    async model(parts) {
      meter.requested(parts);
      await think();
      return respond(parts, toolMs !== undefined);
    },
    lookUp: () => wait(toolMs).then(() => 'The manual suggests a restart.'),
  });

  const failures: unknown[] = [];
  const origin = clock.now() - (lines[0]?.at ?? 0);
  for (const line of lines) {
    await clock.advance(Math.max(0, origin + line.at - clock.now()));
    const addressed = line.tags.includes(ADDRESSED);
    if (addressed) meter.open.set(line.line, line.channelId);
    const text = addressed ? question(line.line, line.text) : line.text;
    Promise.resolve(runtime.hear({ ...line, text, addressed })).catch((error) => failures.push(error));
  }
  // Time enough for a turn for each message, had they all queued up.
  const drainMs = (lines.length + 1) * (2 * requestMs + (toolMs ?? 0));
  await clock.advance(drainMs);
  await Promise.all([runtime.stop?.(), clock.advance(drainMs)]);
  if (failures.length > 0) throw failures[0];
  return meter;
}
