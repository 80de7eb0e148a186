import { startInspector } from 'earshot/inspector';
import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { call, skip } from '../harness.js';
import { archive } from './archive.js';
import { executablePath, launch, NO_CHROMIUM } from './chromium.js';
import { inspected } from './rig.js';

test('there is a Chromium', ({ skip }) => {
  if (!executablePath && !process.env.CI) {
    process.stderr.write(`\nSKIPPED: ${NO_CHROMIUM}\n`);
    skip(NO_CHROMIUM);
  }
  expect(executablePath, NO_CHROMIUM).toBeDefined();
});

describe.skipIf(!executablePath)('the page', { timeout: 60_000 }, () => {
  let browser: Browser;
  beforeAll(async () => {
    browser = await launch();
  }, 60_000);
  afterAll(() => browser.close());

  /** No page may throw, break its policy or ask anything of another origin. */
  async function open(w) {
    const page = await browser.newPage({ locale: 'en-US', viewport: { width: 1300, height: 800 } });
    const faults = [];
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('console', (line) => /policy|trusted/i.test(line.text()) && faults.push(line.text()));
    page.on('request', (sent) => !sent.url().startsWith(w.origin) && faults.push(sent.url()));
    onTestFinished(async () => {
      await page.close();
      expect(faults).toEqual([]);
    });
    await page.goto(w.inspector.url);
    await region(page, 'Rows').waitFor();
    return page;
  }
  const region = (page, name) => page.getByRole('region', { name, exact: true });
  const button = (page, name) => page.getByRole('button', { name, exact: true });
  const row = (page, text) => region(page, 'Rows').getByText(text, { exact: true });
  const textOf = (locator) => expect.poll(() => locator.textContent(), { timeout: 15_000 });

  test('takes the token out of the address, and survives a reload', async () => {
    const w = await inspected();
    const page = await open(w);
    expect(page.url()).toBe(`${w.origin}/`);
    await page.reload();
    await textOf(page.getByRole('heading', { level: 1 })).toBe('helper / main');
  });

  test('draws a turn as it happens: rows, fates, watermarks, lanes and tokens', async () => {
    const usage = { inputTokens: 1000, cachedInputTokens: 750, outputTokens: 20 };
    const w = await inspected([call('work', {}, { usage }), { text: 'Both done.', usage }]);
    const page = await open(w);
    await w.say('general', 'First.');
    await w.work.reached;
    await w.say('general', 'Second.');
    await textOf(region(page, 'Rows')).toMatch(/First\.in this turn.*unread.*Second\.wake waits/);

    w.work.release();
    await textOf(region(page, 'Rows')).toMatch(
      /First\.woke a turn.*Second\.dropped: answeredpublished in #general · 4answered · 4consumed · 4.*Both done/,
    );
    await w.say('random', 'Chatter.', { ambient: true });
    await textOf(region(page, 'Activity')).toMatch(/#general#random.*75% cache hits · 2K in · 40 out/);
    const marks = await page
      .locator('.lanes .lane')
      .first()
      .locator('i, button')
      .evaluateAll((all) => all.map((each) => each.className));
    expect(marks).toEqual(['message woke', 'round', 'message dropped', 'round', 'post']);
  });

  test('shows markup as text', async () => {
    const markup = '<img src="/x" onerror="document.title=1"><b id="bold">hi</b>';
    const w = await inspected([call('refund', { markup }), markup, skip()]);
    w.chat.refuseNext({ reason: markup });
    await w.say('general', markup, { author: markup });
    await w.idle();
    const page = await open(w);
    for (const name of ['Rows', 'Drafts', 'Approvals']) await textOf(region(page, name)).toContain(markup);
    await row(page, markup).nth(1).click();
    await textOf(page.getByRole('dialog')).toContain(markup);
    expect(await page.locator('#bold, img[src="/x"]').count()).toBe(0);
  });

  test('shows the characters of an approval that would hide or reorder its input', async () => {
    const w = await inspected();
    const input = { to: '\u202e9876-4321\u202c', note: 'né\u200b\u{e0041}\ufe00' };
    await w.framework.executeToolCall('helper', 'refund', input);
    const shown = await region(await open(w), 'Approvals')
      .locator('code')
      .textContent();
    expect(shown).toBe(String.raw`{"to":"\u202e9876-4321\u202c","note":"né\u200b\udb40\udc41\ufe00"}`);
    expect(JSON.parse(shown)).toEqual(input);
  });

  test("gives another day's times their date, and leaves a quoted time as it was written", async () => {
    const w = await inspected(['It opens at 2031-03-01T10:00:00Z.']);
    await w.say('general', 'When?');
    await w.idle();
    await w.framework.pause('helper');
    await w.say('general', 'And then?');
    const page = await open(w);
    await page.clock.setFixedTime(w.clock.now() + 3 * 86_400_000);
    await page.reload();
    await row(page, 'When?').click();
    await textOf(page.getByRole('dialog')).toContain('"It opens at 2031-03-01T10:00:00Z."');
    await textOf(page.getByRole('dialog')).toMatch(/came at Jan \d, \d\d:/);
    await textOf(region(page, 'Wakes')).toMatch(/message.* at Jan \d, \d\d:/);
  });

  test('keeps the times of the axis apart in a narrow window', async () => {
    const w = await inspected();
    for (let n = 0; n < 30; n++) await w.say('general', 'Chatter.', { ambient: true });
    const page = await open(w);
    await page.setViewportSize({ width: 380, height: 700 });
    const boxes = await page
      .locator('.axis time:visible')
      .evaluateAll((all) => all.map((each) => each.getBoundingClientRect().toJSON()));
    expect(boxes.length).toBeGreaterThan(1);
    for (const [index, { left }] of boxes.slice(1).entries())
      expect(left).toBeGreaterThan(boxes[index].right);
  });

  test('explains a message, by keyboard', async () => {
    const gate = { policies: [{ name: 'outages', match: { text: 'down' }, behavior: 'always' }] };
    const w = await inspected(['On it.'], { gate });
    await w.say('general', 'The site is down.');
    await w.idle();
    const page = await open(w);
    const focused = () => page.evaluate(() => document.activeElement.textContent);
    for (let tabs = 0; tabs < 20 && (await focused()) !== 'woke a turn'; tabs++)
      await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');
    await textOf(page.getByRole('dialog')).toMatch(/outages.*#general/s);
    await page.keyboard.press('Escape');
    await expect.poll(focused).toBe('woke a turn');
  });

  test('pauses, resumes and aborts', async () => {
    const w = await inspected([call('work')]);
    const page = await open(w);
    await button(page, 'Pause').click();
    await textOf(page.getByRole('navigation')).toContain('helper paused');
    await w.say('general', 'Go.');
    await textOf(region(page, 'Wakes')).toContain('#general');
    await button(page, 'Resume').click();
    await w.work.reached;
    await button(page, 'Abort turn').click();
    await expect.poll(w.outcomes).toEqual(['aborted']);
  });

  test('approves and denies', async () => {
    const w = await inspected([{ calls: [{ name: 'refund' }, { name: 'refund' }] }], { fallback: skip() });
    await w.say('general', 'Refund both.');
    const page = await open(w);
    await button(page, 'Approve').first().click();
    await textOf(region(page, 'Approvals')).toContain('Approvals 1');
    await button(page, 'Approve').dispatchEvent('click', { detail: 2 });
    await page.getByLabel('Reason to deny').fill('Too much.');
    await button(page, 'Deny').click();
    await textOf(region(page, 'Rows')).toMatch(/approved, and returned: "paid".*denied.*Too much\./s);
  });

  test('resends and discards, and says when that fails', async () => {
    const w = await inspected(['One.', 'Two.', skip()]);
    w.chat.refuseNext({ times: 2 });
    await w.say('general', 'Well?');
    await w.idle();
    const page = await open(w);
    await button(page, 'Discard').first().click();
    await textOf(region(page, 'Drafts')).toContain('Drafts 1');
    await page.getByLabel('Channel to resend to').fill('#nowhere');
    await button(page, 'Resend').click();
    await textOf(page.getByRole('status')).toContain('"#nowhere" is no channel');
    await page.getByLabel('Channel to resend to').fill('#random');
    await button(page, 'Resend').click();
    await textOf(region(page, 'Drafts')).toBe('Drafts 0');
    await expect.poll(w.posts).toEqual(['random: One.']);
  });

  test('pages a long timeline', async () => {
    const w = await inspected();
    await w.framework.history.import('helper', archive(1000));
    const page = await open(w);
    for (const [name, range] of [
      ['Older', '801–900'],
      ['Older', '701–800'],
      ['Newer', '801–900'],
      ['Latest', '901–1,000'],
    ]) {
      await button(page, name).click();
      await textOf(region(page, 'Timeline')).toContain(`rows ${range} of 1,000`);
    }
    await page.getByLabel('Go to row').fill('42');
    await page.keyboard.press('Enter');
    await textOf(region(page, 'Timeline')).toContain('rows 42–141');
    expect(await page.getByRole('article').count()).toBe(100);
  });

  test('follows the end, but keeps the place of somebody who has scrolled up', async () => {
    const w = await inspected([], { fallback: 'Fine.' });
    await w.framework.history.import('helper', archive(150));
    const page = await open(w);
    const top = async (text) => (await row(page, text).boundingBox()).y;
    await w.ask('Newest.');
    await textOf(region(page, 'Timeline')).toContain('–152 of');
    expect(await top('Newest.')).toBeLessThan(800);

    const holding = page.waitForResponse(/after=/);
    await region(page, 'Rows').press('Home');
    await holding;
    await expect.poll(() => region(page, 'Rows').evaluate(({ scrollTop }) => scrollTop)).toBe(0);
    const before = await top('row 55');
    for (let turn = 0; turn < 10; turn++) await w.ask(`More ${turn}.`);
    await textOf(region(page, 'Timeline')).toContain('–172 of');
    expect(await top('More 9.')).toBeGreaterThan(800);
    expect(await top('row 55')).toBe(before);
  });

  test('pages conversations, and opens one', async () => {
    const w = await inspected([], { fallback: 'Fine.' });
    for (let n = 10; n <= 30; n++) await w.ask(`About ${n}.`, { conversation: `ticket & ${n}` });
    const page = await open(w);
    await button(page, 'Next').click();
    await page.getByRole('button', { name: 'ticket & 30' }).click();
    await textOf(region(page, 'Rows')).toContain('About 30.');
    await page.reload();
    await textOf(region(page, 'Rows')).toContain('About 30.');
  });

  test('reconnects, and asks for the new token of a new start', async () => {
    const w = await inspected();
    const page = await open(w);
    await w.inspector.close();
    await textOf(page.getByRole('navigation')).toContain('offline');
    await w.say('general', 'Meanwhile.', { ambient: true });
    const again = await startInspector(w.framework, { port: Number(new URL(w.origin).port) });
    onTestFinished(() => again.close());
    await textOf(page.getByRole('alert')).toContain('token is missing or wrong');
    await page.goto(again.url);
    await textOf(region(page, 'Rows')).toContain('Meanwhile.');
    expect([page.url(), await page.getByRole('alert').count()]).toEqual([`${w.origin}/`, 0]);
  });
});
