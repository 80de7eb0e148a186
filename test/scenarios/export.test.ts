import { sqliteStore } from 'earshot';
import { describe, expect, it } from 'vitest';
import { call, skip, world } from '../harness.js';
import { temporaryFolder } from '../store/helpers.js';

async function exported(w, conversation) {
  let text = '';
  for await (const line of w.framework.history.export('helper', { conversation })) text += line;
  return text;
}
const parsed = (text) =>
  text
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
const file = (...lines) =>
  [{ format: 'earshot-conversation', version: 1 }, ...lines].map((line) => JSON.stringify(line)).join('\n');
const row = (position, body) => ({ type: 'row', row: { position, turn: 't', at: 1, ...body } });
const text = (text) => ({ type: 'text', text });
const heard = (position, id = `w${position}`) =>
  row(position, { kind: 'write', write: { id, source: 'api', at: 1, content: [text('Grüße')] } });
const response = (position, ...content) => row(position, { kind: 'response', content });
const toolCall = { type: 'tool-call', id: 'c', name: 'work', input: {} };
const results = (position) =>
  row(position, { kind: 'results', results: [{ type: 'tool-result', id: 'c', content: [], isError: true }] });
const end = (rows) => ({ type: 'end', rows });
const branch = { name: 'main', ranges: [[1, 2]], consumed: 1, answered: 1, window: { from: 1, kept: [] } };

describe('export and import', () => {
  it('carry over rows, the inbox, branches, summaries and pins, and wake nobody', async () => {
    const agent = { contextTokens: 8000, compaction: { summarize: () => 'A walrus came up.' } };
    const a = await world(['Here.', call('drafts', { action: 'list' }), skip(), 'Two.'], {
      agent,
      fallback: 'Yes.',
    });
    for (let n = 0; n < 200; n++) await a.say('general', `chatter ${n}`, { ambient: true });
    await a.say('general', 'Anybody?');
    await a.idle();
    await a.framework.pin('helper', 'tone', 'Be brief.');
    await a.ask('One');
    await a.framework.compact('helper');
    await a.ask('Two');
    await a.ask('Three');
    await a.framework.branches.undo('helper');
    await a.say('general', 'unread', { ambient: true });
    const copy = await exported(a);
    expect(copy).toMatch(/"type":"write".*"left-out".*"type":"summary".*"type":"branch".*"type":"pin"/s);

    const b = await world([], { agent, fallback: 'Yes.', store: sqliteStore(temporaryFolder()) });
    await b.framework.history.import('helper', a.framework.history.export('helper'));
    await b.restart();
    await b.idle();
    expect([b.requests, b.posts()]).toEqual([[], []]);
    expect(parsed(await exported(b))).toEqual(parsed(copy));
    for (const w of [a, b]) await w.ask('Four');
    expect(b.requests.at(-1).text).toContain('A walrus came up.');
    expect(b.requests.at(-1).messages).toEqual(a.requests.at(-1).messages);
    expect(await b.framework.branches.fork('helper')).toEqual(await a.framework.branches.fork('helper'));
  });

  it('lose no message that a turn reads while the export is under way', async () => {
    const w = await world([], { fallback: 'Yes.' });
    await w.ask('One');
    await w.say('general', 'a walrus', { ambient: true });
    const lines = w.framework.history.export('helper');
    let copy = (await lines.next()).value;
    await w.ask('Two');
    for await (const line of lines) copy += line;
    expect(copy.match(/a walrus/g)).toHaveLength(1);
    expect(await w.framework.history.import('helper', copy, { conversation: 'copy' })).toEqual({ rows: 2 });
  });

  it('read a byte-order mark, CRLF, blank lines and bytes cut anywhere like a clean file', async () => {
    const w = await world();
    const clean = file(heard(1), end(1));
    const saved = `\ufeff${clean.replaceAll('\n', '\r\n \r\n')}\r\n\r\n`;
    const sources = { clean, saved, bytes: [...Buffer.from(saved)].map((byte) => Uint8Array.of(byte)) };
    for (const [conversation, source] of Object.entries(sources)) {
      await w.framework.history.import('helper', source, { conversation });
      expect(await exported(w, conversation)).toBe(await exported(w, 'clean'));
    }
  });

  const many = Array.from({ length: 1500 }, (_, n) => heard(n + 1));
  it.each([
    ['', /Line 1: the file is empty/],
    ['{"hello":1}', /Line 1: an export begins with/],
    ['{"format":"earshot-conversation","version":2}', /Line 1: the file has version 2/],
    [Buffer.from(`\ufeff${file(end(0))}`, 'utf16le'), /not UTF-8/],
    [`${file(heard(1))}\n\n{"type":`, /Line 4: it is not JSON/],
    [file(...many), /Line 1501: .*cut short/],
    [file(...many, heard(1501, 'w7'), end(1501)), /Line 1502: .*"w7" already/],
    [file(heard(2)), /Line 2: the next row is 1/],
    [file(heard(1), end(2)), /Line 3: it counts 2 rows/],
    [file(end(0), heard(1)), /Line 3: it comes after/],
    [file(response(1, text(' '))), /Line 2: row.content\[0\].text: it must not be blank/],
    [file(response(1, { type: 'reasoning', text: 'hm' })), /Line 2: .*needs text or a call/],
    [file(response(1, { ...toolCall, input: { a: '\ud800' } })), /Line 2: .*surrogate/],
    [file(response(1, { ...toolCall, id: 'no spaces' })), /Line 2: row.content\[0\].id/],
    [file(heard(1), { type: 'branch', branch }), /Line 3: its positions/],
    [
      file({ type: 'summary', summary: { id: 'a', previous: 'a', text: '', through: 0 } }),
      /Line 2: its previous/,
    ],
  ])('change nothing and name the line of a bad file (%#)', async (source, error) => {
    const w = await world();
    const before = await exported(w);
    await expect(w.framework.history.import('helper', source)).rejects.toThrow(error);
    expect(await exported(w)).toBe(before);
    expect(await w.framework.history.import('helper', file(heard(1), end(1)))).toEqual({ rows: 1 });
  });

  it('refuse a conversation that is not empty, even if it fills during the import', async () => {
    const w = await world();
    async function* slowly() {
      await w.say('general', 'first!', { ambient: true });
      yield file(heard(1), end(1));
    }
    await expect(w.framework.history.import('helper', slowly())).rejects.toThrow(/is not empty/);
    expect(parsed(await exported(w)).map(({ type }) => type)).toEqual([undefined, 'write', 'branch', 'end']);
  });

  it("keep the host's schedules and pins in the conversation", async () => {
    const w = await world(['Morning.']);
    await w.framework.schedule('helper', { name: 'daily', everyMs: 60_000, message: 'Say hello.' });
    await w.framework.pin('helper', 'tone', 'Be brief.');
    await w.framework.history.import('helper', file(heard(1), end(1)));
    await w.clock.advance(60_000);
    expect(w.requests[0].text).toMatch(/Grüße.*Be brief.*Say hello/s);
  });

  it('accept calls without results and results without calls, and the next request is valid', async () => {
    const w = await world(['Fine.']);
    const rows = [results(1), response(2, toolCall), heard(3), results(4), response(5, toolCall, toolCall)];
    await w.framework.history.import('helper', file(...rows, end(5)));
    expect(await w.ask('Still there?')).toEqual({ text: 'Fine.' });
  });
});
