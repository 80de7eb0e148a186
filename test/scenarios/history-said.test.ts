import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { sqliteStore, tool } from 'earshot';
import { describe, expect, it } from 'vitest';
import { call, publish, skip, world } from '../harness.js';
import { temporaryFolder } from '../store/helpers.js';

const items = async (w, conversation) => (await w.framework.history.list('helper', { conversation })).items;
const chat = async (w) =>
  (await items(w)).map(
    ({ kind, channel, content }) => `${kind} ${channel?.channelId ?? '-'}: ${content[0].text}`,
  );
const readsOn = (request) =>
  call('history_read', JSON.parse(/history_read (\{.*?\})/.exec(request.addedText)[1]));

describe('what the agent said', () => {
  it('is what reached somebody, once, and nothing private, held or refused', async () => {
    const script = [{ reasoning: 'Hm.', text: 'Hello.' }, skip({}, { text: 'Private.' }), 'Refused.', skip()];
    const aside = publish({ channelId: '#random', content: 'Aside.' });
    const w = await world([...script, aside, 'Answer.'], { server: { echo: true } });
    for (const text of ['one', 'two', 'three']) {
      if (text === 'three') w.chat.refuseNext();
      await w.say('general', text);
      await w.idle();
    }
    await w.ask('four');
    await w.idle();
    expect(await chat(w)).toEqual([
      'heard general: one',
      'said general: Hello.',
      'heard general: two',
      'heard general: three',
      'heard -: four',
      'said random: Aside.',
      'said -: Answer.',
    ]);
  });

  it('follows a fork at its position, and an export', async () => {
    const w = await world(['A.', 'B.']);
    await w.ask('one');
    await w.ask('two');
    await w.framework.branches.fork('helper', { at: (await items(w))[1].position });
    expect(await chat(w)).toEqual(['heard -: one', 'said -: A.']);
    await w.framework.history.import('helper', w.framework.history.export('helper'), {
      conversation: 'copy',
    });
    expect(await items(w, 'copy')).toEqual(await items(w));
  });

  it.each(['live', 'turn-end'])('is erased with its echo and its kept answer (%s)', async (proseDelivery) => {
    const folder = temporaryFolder();
    const options = { store: sqliteStore(folder), server: { echo: true }, agent: { proseDelivery } };
    const w = await world(
      [call('drafts', { action: 'list' }, { text: 'Wait.' }), 'zqxjkv', 'zqxjkv'],
      options,
    );
    await w.say('general', 'one');
    await w.idle();
    await w.ask('two', { id: 'a' });
    for (const { id, kind } of await items(w))
      if (kind === 'said') await w.framework.history.eraseMessage('helper', { id });
    expect(await w.ask('two', { id: 'a' })).toEqual({ text: '[erased]' });
    expect(readdirSync(folder).filter((name) => readFileSync(join(folder, name)).includes('zqxjkv'))).toEqual(
      [],
    );
  });
});

describe('the model is told how to read', () => {
  it('the rest of a cut result, in the same words after a restart', async () => {
    const fetch = tool({ name: 'fetch', description: 'Fetches.', run: () => `${'x '.repeat(25_000)}walrus` });
    const w = await world([call('fetch'), readsOn, 'Done.', 'Yes.'], { tools: [fetch] });
    await w.ask('Go.');
    expect(w.requests[2].addedText).toMatch(/^\| walrus$/m);
    await w.restart();
    await w.ask('Still there?');
    expect(w.requests[3].continues).toBe(true);
  });

  it('what a notice left out', async () => {
    const w = await world([readsOn, 'Done.'], { agent: { contextTokens: 8000 } });
    for (let n = 0; n < 200; n++) await w.say('general', `chatter ${n}`, { ambient: true });
    await w.ask('What did I miss?');
    expect(w.requests[1].addedText).toMatch(/^\| chatter 0$/m);
  });
});
