import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';

const built = (name: string) => () =>
  readFile(createRequire(import.meta.url).resolve(`#inspector-page/${name}`));

const PAGE = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>earshot inspector</title>
<link rel="icon" href="/icon.svg">
<link rel="stylesheet" href="/main.css">
<script type="module" src="/main.js"></script>
<body></body>
</html>`;

const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" fill="none" stroke="#6366f1" stroke-width="2.4" stroke-linecap="round"><path d="M10 7a7 7 0 0 1 0 10M15 3a13 13 0 0 1 0 18"/><circle cx="5" cy="12" r="1.4"/></svg>`;

/** By path. They are the same for every host, and so need no token. */
export const ASSETS = new Map<string, { type: string; read(): string | Promise<Buffer> }>([
  ['/', { type: 'text/html', read: () => PAGE }],
  ['/icon.svg', { type: 'image/svg+xml', read: () => ICON }],
  ['/main.js', { type: 'text/javascript', read: built('main.js') }],
  ['/main.css', { type: 'text/css', read: built('main.css') }],
]);
