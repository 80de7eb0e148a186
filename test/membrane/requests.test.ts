import { describe, expect, test } from 'vitest';
import { assistant, connect, providers, results, stored, text, user } from './harness.js';

const base64 = (text) => Buffer.from(text).toString('base64');
const image = { type: 'image', mediaType: 'image/PNG', data: base64('a picture') };
const pdf = { type: 'file', mediaType: 'application/pdf', data: base64('a report'), name: 'report.pdf' };

/** Matches base64 in a field for media, and not in JSON that was turned into text. */
const attached = ({ data }) => new RegExp(`("data":"|;base64,)${data}"`);

describe.each(providers)('%s', (provider) => {
  test('shows images and PDFs from a user', async () => {
    const { send, sent } = await connect(provider, [{}]);
    await send([user('See', image, pdf)]);
    expect(sent()).toMatch(attached(image));
    expect(sent()).toMatch(attached(pdf));
  });

  test.each([false, true])('shows images and PDFs from a tool (isError: %s)', async (isError) => {
    const calls = ['a', 'b'].map((id) => ({ name: 'look', id }));
    const { send, sent } = await connect(provider, [{ calls }, {}]);
    const answers = results(
      { id: 'a', content: [text('Here'), image], isError },
      { id: 'b', content: [pdf], isError },
    );
    await send([user('Hello'), stored(await send()), answers]);
    expect(sent()).toMatch(attached(image));
    expect(sent()).toMatch(attached(pdf));
    expect(sent().includes('Attachments from the result of look (a)')).toBe(isError || /^c/.test(provider));
  });

  test('reads out a text file, and names what the model cannot take', async () => {
    const { send, sent } = await connect(provider, [{}]);
    const csv = { type: 'file', mediaType: 'text/csv', data: base64('\uFEFFcafé,2') };
    await send([
      user(
        csv,
        { ...pdf, mediaType: 'application/zip', name: 'a.zip' },
        { ...image, mediaType: 'image/bmp' },
      ),
    ]);
    expect(sent()).toMatch(/\\ncafé,2.*a\.zip.*image\/bmp/);
    expect(sent()).not.toContain(image.data);
  });

  test('leaves out blank text, no tools, and reasoning that led to nothing', async () => {
    const { send, sent } = await connect(provider, [{ reasoning: 'Hmm' }, {}]);
    const thought = stored(await send());
    await send([user('Hello', ' '), thought, user('Well?'), assistant('\n'), user('So?')], {
      system: '',
      tools: [],
    });
    expect(sent()).not.toMatch(/Hmm|assistant|system|developer|tools/);
  });

  test('passes on settings and headers', async () => {
    const { send, sent, mock } = await connect(provider, [{}], {
      maxOutputTokens: 321,
      headers: { 'x-team': 'ops' },
    });
    await send();
    expect(sent()).toMatch(/tokens":321/);
    expect(mock.requests[0].headers['x-team']).toBe('ops');
    expect(sent().includes('cache')).toBe(provider.startsWith('anthropic'));
  });
});

test('a model with no media types is told of an image', async () => {
  const { send, sent } = await connect('compatible v3', [{}], { mediaTypes: [] });
  await send([user(image)]);
  expect(sent()).toContain('cannot be shown');
});

test.each(['responses v3', 'responses v4'])(
  '%s stores nothing and keeps optional fields optional',
  async (provider) => {
    const providerOptions = { openai: { reasoningEffort: 'low' } };
    const { send, mock } = await connect(provider, [{}], { providerOptions });
    await send();
    expect(mock.requests[0].body).toMatchObject({
      store: false,
      reasoning: { effort: 'low' },
      tools: [{ strict: false }],
    });
  },
);
