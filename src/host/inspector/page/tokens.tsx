import { compact, number, percent } from './format.js';
import type { Placed } from './marks.js';

/** A bar for each round, under its mark. */
export function Tokens({ marks }: { marks: Placed[] }) {
  const bars = marks.flatMap((mark) => {
    if (mark.kind !== 'round' || !mark.usage) return [];
    const { inputTokens: input, outputTokens: output, cachedInputTokens: cached = 0 } = mark.usage;
    return { key: mark.key, x: mark.x, input, output, cached };
  });
  const sum = (field: 'input' | 'output' | 'cached') => bars.reduce((total, bar) => total + bar[field], 0);
  const most = Math.max(1, ...bars.map(({ input, output }) => input + output));
  const height = (tokens: number) => ({ height: `${(100 * tokens) / most}%` });
  if (bars.length === 0) return <p class="empty">No round on this page has a count of tokens.</p>;
  return (
    <>
      <div class="heading">
        <h2>Tokens</h2>
        <p class="totals">
          <b>{percent(sum('cached'), sum('input'))}</b> cache hits · <b>{compact(sum('input'))}</b> in ·{' '}
          <b>{compact(sum('output'))}</b> out
        </p>
        <p class="legend">
          <i class="cached" /> cached <i class="fresh" /> new input <i class="written" /> output
        </p>
      </div>
      <div class="lane tokens">
        <span class="scale">
          <span>{compact(most)}</span> <span>0</span>
        </span>
        <div class="track">
          {bars.map(({ key, x, input, output, cached }) => (
            <span
              key={key}
              class="bar"
              style={{ left: `${x}%` }}
              title={`${number(input)} in, of which ${number(cached)} cached; ${number(output)} out`}
            >
              <i class="cached" style={height(cached)} />
              <i class="fresh" style={height(input - cached)} />
              <i class="written" style={height(output)} />
            </span>
          ))}
        </div>
      </div>
    </>
  );
}
