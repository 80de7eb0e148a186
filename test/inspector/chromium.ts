import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';
import { build } from 'tsup';
import { inspectorPage } from '../../tsup.config.js';

export const executablePath = (process.env.PATH ?? '')
  .split(delimiter)
  .flatMap((folder) => ['chromium', 'chromium-browser', 'google-chrome'].map((name) => join(folder, name)))
  .find((path) => existsSync(path));

export const NO_CHROMIUM =
  'Chromium is not on the PATH, so the inspector was not opened in a browser. Install chromium.';

/** Builds the page from today's source, and starts a browser for it. */
export async function launch() {
  if (!executablePath) throw new Error(NO_CHROMIUM);
  await build({ ...inspectorPage, config: false, silent: true });
  return chromium.launch({ executablePath, args: ['--disable-lcd-text'] });
}
