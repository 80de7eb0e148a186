// Makes the pictures in docs/, with Chromium and pngquant: npm run build && npx tsx test/inspector/screenshots.ts
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { startInspector } from 'earshot/inspector';
import { ManualClock } from 'earshot/testing';
import { launch } from './chromium.js';
import { scene } from './scene.js';

const browser = await launch();
const framework = await scene();
const inspector = await startInspector(framework);
for (const colorScheme of ['light', 'dark'] as const) {
  const page = await browser.newPage({
    colorScheme,
    viewport: { width: 1400, height: 858 },
    locale: 'en-US',
    timezoneId: 'UTC',
  });
  // On another day than the scene's, each time would have its date.
  await page.clock.setFixedTime(new ManualClock().now());
  await page.goto(inspector.url);
  await page.getByRole('article').last().waitFor();
  const small = execFileSync('pngquant', ['--nofs', '--speed=1', '-'], { input: await page.screenshot() });
  writeFileSync(`docs/inspector-${colorScheme}.png`, small);
}
await Promise.all([browser.close(), inspector.close()]);
await framework.stop();
