import { describe, expect, it } from 'vitest';
import { replay } from './replay.js';
import { parseTraffic, syntheticTraffic } from './traffic.js';

describe('a replay of synthetic traffic', () => {
  it.each([1, 2, 3])('answers each addressed message once in its own channel (seed %i)', async (seed) => {
    const { counts, violations } = await replay(syntheticTraffic(seed, 500), (options) => ({
      ...options,
      agents: options.agents.map((agent) => ({ ...agent, contextTokens: 8000 })),
    }));
    expect(violations).toEqual([]);
    expect(counts.answered).toBe(counts.addressed);
    expect(counts.turns).toBeLessThan(counts.addressed);
    expect(counts.droppedWakes).toBeGreaterThan(0);
    expect(counts.summaries).toBeGreaterThan(0);
    expect(Math.abs(counts.windowMoves - counts.summaries)).toBeLessThanOrEqual(1);
  });
});

describe('the checker', () => {
  const posting = (publish) => (options) => ({
    ...options,
    servers: options.servers.map((server) => ({ ...server, publish: (post) => publish(server, post) })),
  });
  const requesting = (change) => (options) => ({
    ...options,
    membrane: { stream: (request) => options.membrane.stream({ ...request, ...change(request) }) },
  });

  it.each([
    ['a lost post', posting(async () => ({ delivered: true })), /answered 0 times/],
    [
      'a repeated post',
      posting((server, post) => server.publish(post).then(() => server.publish(post))),
      /answered 2 times/,
    ],
    [
      'a stray post',
      posting((server, post) => server.publish({ ...post, channelId: 'room1' })),
      /wrong channel/,
    ],
    ['a needless turn', (options) => ({ ...options, gate: false }), /nothing to answer/],
    ['a changing prompt', requesting(({ messages }) => ({ system: `${messages.length}` })), /does not begin/],
    [
      'history cut in silence',
      requesting(({ messages }) => ({ messages: messages.slice(messages.length > 8 ? 4 : 0) })),
      /does not begin/,
    ],
  ])('catches %s', async (_, fault, violation) => {
    const { violations } = await replay(syntheticTraffic(1, 100), fault);
    expect(violations).toContainEqual(expect.stringMatching(violation));
  });
});

describe('a traffic file', () => {
  const message = { at: 5, channelId: '#help', author: 'ada', text: 'héllo', tags: ['chat:addressed'] };
  const line = JSON.stringify(message);
  const parse = (text) => parseTraffic(Buffer.from(text));

  it('reads the same with a byte-order mark, CRLF and blank lines', () => {
    expect(parse(`\uFEFF${line}\r\n \r\n${line}\r\n\r\n`)).toEqual([
      { ...message, line: 1 },
      { ...message, line: 3 },
    ]);
  });

  it('is refused with the number of its bad line, or for having none', () => {
    expect(() => parse(`${line}\n\n{"at":`)).toThrow(/line 3 is no message/);
    expect(() => parse(JSON.stringify({ ...message, at: 'noon' }))).toThrow(/line 1 .*at: .*expected number/);
    expect(() => parse('\n')).toThrow(/no messages/);
  });
});
