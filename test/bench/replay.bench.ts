import { basename, resolve } from 'node:path';
import { type Benchmark, figure, table } from './frame.js';
import { replay } from './replay/replay.js';
import { readTraffic, syntheticTraffic } from './replay/traffic.js';

const SYNTHETIC =
  'Synthetic traffic, from seed 1. To replay a file: `npm run bench -- replay --traffic FILE`, with one ' +
  '`{"at", "channelId", "author", "text", "tags"}` per line.';

export default {
  title: 'Replay of chat traffic',
  options: ['traffic'],
  async run({ traffic: file }) {
    // npm runs scripts in the package's folder, and leaves the user's in INIT_CWD.
    const traffic =
      file === undefined ? syntheticTraffic(1, 3000) : readTraffic(resolve(process.env.INIT_CWD ?? '', file));
    const { counts, violations } = await replay(traffic);
    const figures = table([
      ['Measure', 'Result'],
      ['Messages', figure(traffic.length)],
      ['Addressed to the agent', figure(counts.addressed)],
      ['Answered once, in their own channel', figure(counts.answered)],
      ['Turns', figure(counts.turns)],
      ['Turns with nothing to answer', figure(counts.redundantTurns)],
      ['Wakes dropped', figure(counts.droppedWakes)],
      ['Requests', figure(counts.requests)],
      ['Of those, for a summary', figure(counts.summaries)],
      ['Moves of the window', figure(counts.windowMoves)],
      ['Input bytes', figure(counts.inputBytes)],
      ['Of those, in requests for a summary', figure(counts.summaryBytes)],
      [
        'Of those, a prefix from the request before',
        `${figure((100 * counts.prefixBytes) / (counts.inputBytes || 1), 1)}%`,
      ],
      ['Violations', figure(violations.length)],
    ]);
    return {
      output: [file === undefined ? SYNTHETIC : `Traffic from \`${basename(file)}\`.`, figures],
      violations,
    };
  },
} satisfies Benchmark;
