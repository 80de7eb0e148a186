import { type Benchmark, figure, table } from './frame.js';
import { replay } from './replay/replay.js';
import { chooseTraffic } from './replay/traffic.js';

export default {
  title: 'Replay of chat traffic',
  options: ['traffic'],
  async run({ traffic: file }) {
    const { traffic, source } = chooseTraffic(file);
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
    return { output: [source, figures], violations };
  },
} satisfies Benchmark;
