import { globSync } from 'node:fs';
import { AgentFramework } from 'earshot';
import { expect, test } from 'vitest';
import { DEFAULT_LIMITS, DEFAULT_PROCESS_LIMITS } from '../../src/core/limits.js';
import { groups, read, root } from './pages.js';

const source = globSync('src/**/*.ts', { cwd: root }).map(read).join('\n');

/** Types are gone when a test runs, so they are read from the source, whose layout the formatter fixes. */
function membersOf(name) {
  const [body] = groups(source, new RegExp(`^(?:export )?interface ${name}\\b[^{]*{\\n(.*?)^}`, 'gms'));
  if (!body) throw new Error(`src has no interface ${name}.`);
  return groups(body, /^ {2}(?:readonly )?'?(\w+(?::\w+)?)'?\??[:(]/gm);
}

/** The first two cells of each row under a heading of the reference, once for each name in the first. */
function rowsUnder(heading) {
  const [section] = groups(
    `${read('docs/options.md')}\n## `,
    new RegExp(`^## ${heading}\\n(.*?)^## `, 'gms'),
  );
  return [...section.matchAll(/^\| (`.*?)\|(.*?)\|/gm)].flatMap(([, names, second]) =>
    groups(names, /`(.*?)`/g).map((name) => [name, second.trim()]),
  );
}

const UNITS = { ms: 1, s: 1e3, min: 6e4, h: 36e5, days: 864e5, MiB: 2 ** 20 };

function amountOf(text) {
  const [number, unit] = text.replaceAll(',', '').split(' ');
  return Number(number) * (unit ? UNITS[unit] : 1);
}

test.each([
  ['The framework', membersOf('FrameworkOptions')],
  ['An agent', membersOf('AgentConfig')],
  [
    'Events',
    groups(groups(source, /^const NAMES: Record<EventName, true> = {(.*?)^}/gms)[0], /([\w:]+)'?: true/g),
  ],
  ['Error codes', groups(groups(source, /^export type ErrorCode =(.*?);/gms)[0], /'(.*?)'/g)],
])('the reference lists under "%s" exactly what the code has', (heading, names) => {
  const listed = rowsUnder(heading).map(([name]) => name);
  expect(listed.toSorted()).toEqual(names.toSorted());
});

test('the reference lists every limit with its default', () => {
  const listed = Object.fromEntries(rowsUnder('Limits').map(([name, text]) => [name, amountOf(text)]));
  expect(listed).toEqual({ ...DEFAULT_LIMITS, ...DEFAULT_PROCESS_LIMITS });
});

/** The interfaces whose members a page describes. */
const DESCRIBED = {
  'hosting.md': ['AskOptions', 'TerminalOptions'],
  'modules-and-tools.md': ['ToolOptions', 'ToolContext', 'PuppetOptions', 'EphemeralOptions', 'Module'],
  'gate.md': ['GateConfig', 'Match', 'Allowance', 'GateEvent'],
  'schedules.md': ['ScheduleOptions'],
  'history.md': ['HistoryOptions'],
  'branches.md': ['ForkOptions', 'UndoOptions'],
  'models.md': ['AiSdkMembraneOptions'],
  'storage.md': ['SqliteStoreOptions'],
  'scaling.md': ['PostgresStoreOptions', 'MoveOptions'],
  'servers.md': ['ChannelServer', 'ChannelPort', 'ChannelInfo'],
  'cli.md': ['HostConfig', 'RunningHost'],
  'inspector.md': ['InspectorOptions', 'TimelineOptions', 'ResendOptions'],
  'tracing.md': ['TraceOptions'],
  'ai-sdk.md': ['ChatResponseOptions', 'Shown'],
  'irc.md': ['IrcOptions'],
  'discord.md': ['DiscordOptions'],
  'mcp.md': ['Remote', 'ToolChoices', 'ConnectionLimits'],
  'mcpl.md': ['OwnOptions', 'InferenceOptions', 'Permissions'],
  'testing.md': ['MockMembraneOptions', 'MockChannelServerOptions', 'MishapOptions', 'Reply'],
};

test.each(Object.entries(DESCRIBED))('%s names each of its options', (page, interfaces) => {
  const code = groups(read(`docs/${page}`), /`+([^`]+)`+/g).join(' ');
  const words = new Set(code.match(/\w+/g));
  expect(interfaces.flatMap(membersOf).filter((name) => !words.has(name))).toEqual([]);
});

test('hosting.md names each method of the framework', () => {
  const [table] = groups(read('docs/hosting.md'), /^## Methods\n(.*?)^## /gms);
  const named = ['constructor', ...groups(table, /`(\w+)[`(]/g)];
  expect(named).toEqual(expect.arrayContaining(Object.getOwnPropertyNames(AgentFramework.prototype)));
});
