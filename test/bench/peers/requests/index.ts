import { type Benchmark, figure, table } from '../../frame.js';
import { ADDRESSED, chooseTraffic, type Line } from '../../replay/traffic.js';
import { ai } from './ai.js';
import { earshot } from './earshot.js';
import { langgraph } from './langgraph.js';
import type { Meter } from './meter.js';
import { openai } from './openai.js';
import { earlierPiCore, piCore, piDurable } from './pi.js';
import { type Contender, type Pace, play } from './play.js';

const CONTENDERS = [earshot, earlierPiCore, piCore, piDurable, ai, openai, langgraph];
const SETTINGS = { asItComes: 'as it comes', atItsBest: 'at its best' } as const;
type Entry = readonly [Contender, keyof typeof SETTINGS];

const ALL = CONTENDERS.flatMap((each): Entry[] => [
  [each, 'asItComes'],
  [each, 'atItsBest'],
]);

/** With a request for each message, a peer's own work grows with the square of the traffic. One stands for all. */
const QUICK = ALL.filter(([each, setting]) => setting === 'atItsBest' || [earshot, piCore].includes(each));
const EXCERPT = 250;

const BURST = Array.from(
  { length: 50 },
  (_, index): Line => ({
    line: index + 1,
    at: 2 * index,
    channelId: 'room1',
    author: `user${index + 1}`,
    text: 'Is the build green?',
    tags: [ADDRESSED],
  }),
);
const BURST_PACE = { requestMs: 150 };
const REPLAY_PACE = { requestMs: 4000, toolMs: 9000 };

const COLUMNS = ['Requests', 'Input bytes', 'Uncached bytes', 'Unanswered'];
const cellsOf = ({ requests, inputBytes, uncachedBytes, open }: Meter) =>
  [requests, inputBytes, uncachedBytes, open.size].map((value) => figure(value));

const isAddressed = ({ tags }: Line) => tags.includes(ADDRESSED);
const sizeOf = (lines: Line[]) =>
  `${figure(lines.length)} messages, ${figure(lines.filter(isAddressed).length)} of them addressed`;

export default {
  title: 'Requests and uncached bytes beside the peers',
  options: ['traffic'],
  async run({ traffic: file }) {
    const { traffic, source } = chooseTraffic(file);
    const excerpt = traffic.slice(Math.max(0, traffic.findIndex(isAddressed))).slice(0, EXCERPT);
    const violations: string[] = [];

    async function compare(entries: Entry[], lines: Line[], pace: Pace) {
      const rows: { label: string[]; meter: Meter }[] = [];
      for (const [contender, setting] of entries) {
        const meter = await play(contender[setting], lines, pace);
        const label = [contender.name, SETTINGS[setting]];
        rows.push({ label, meter });
        // In a peer's row this is more likely a fault of the wiring here, and no figure to publish.
        if (meter.open.size + meter.strays > 0) {
          violations.push(
            `${label.join(' ')}, ${sizeOf(lines)}: ${meter.open.size} unanswered, ${meter.strays} answered twice or in the wrong room.`,
          );
        }
      }
      return rows;
    }
    async function replay(entries: Entry[], lines: Line[]) {
      const rows = await compare(entries, lines, REPLAY_PACE);
      return table([
        ['Runtime', 'Setting', ...COLUMNS],
        ...rows.map(({ label, meter }) => [...label, ...cellsOf(meter)]),
      ]);
    }

    const burst = await compare(ALL, BURST, BURST_PACE);
    const requests = burst[0]?.meter.requests;
    if (requests !== 2) violations.push(`earshot made ${requests} requests for the burst, not 2.`);
    const output = [
      'A burst: 50 addressed messages within 100 ms, and a model that takes 150 ms.',
      table([
        ['Runtime', 'Setting', 'Requests', 'Answered'],
        ...burst.map(({ label, meter }) => [
          ...label,
          figure(meter.requests),
          figure(BURST.length - meter.open.size),
        ]),
      ]),
      source,
      `All ${sizeOf(traffic)}:`,
      await replay(QUICK, traffic),
      `From the first addressed one, ${sizeOf(excerpt)}:`,
      await replay(ALL, excerpt),
      table([['Runtime', 'At its best'], ...CONTENDERS.map(({ name, best }) => [name, best])]),
    ];
    return { output, violations };
  },
} satisfies Benchmark;
