import { readFileSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { z } from 'zod';
import { seeded } from '../random.js';

export const ADDRESSED = 'chat:addressed';
const AMBIENT = 'chat:ambient';

const message = z.object({
  /** Milliseconds from any start. */
  at: z.number().min(0),
  channelId: z.string().min(1),
  author: z.string().min(1),
  text: z.string(),
  tags: z
    .array(z.enum([ADDRESSED, AMBIENT, 'chat:from-human', 'chat:from-bot']))
    .refine(
      (tags) => tags.includes(ADDRESSED) || tags.includes(AMBIENT),
      `expected "${ADDRESSED}" or "${AMBIENT}"`,
    ),
});

/** A message, and the line of the file that it came from. */
export type Line = z.infer<typeof message> & { line: number };

const SYNTHETIC =
  'Synthetic traffic, from seed 1. To replay a file, add `--traffic FILE`, with one ' +
  '`{"at", "channelId", "author", "text", "tags"}` per line.';

/** What the option `--traffic` asks for, and a line that says where it is from. */
export function chooseTraffic(file: string | undefined): { traffic: Line[]; source: string } {
  if (file === undefined) return { traffic: syntheticTraffic(1, 3000), source: SYNTHETIC };
  // npm runs scripts in the package's folder, and leaves the user's in INIT_CWD.
  const traffic = readTraffic(resolve(process.env.INIT_CWD ?? '', file));
  return { traffic, source: `Traffic from \`${basename(file)}\`.` };
}

/** A file's channel ids can be any text, so the rooms are named in order of appearance. */
export function withPlainRooms(traffic: readonly Line[]): { lines: Line[]; rooms: string[] } {
  const channelIds = [...new Set(traffic.map(({ channelId }) => channelId))];
  const roomOf = (channelId: string) => `room${channelIds.indexOf(channelId) + 1}`;
  const lines = traffic.map((line) => ({ ...line, channelId: roomOf(line.channelId) }));
  return { lines, rooms: channelIds.map(roomOf) };
}

export function readTraffic(path: string): Line[] {
  try {
    return parseTraffic(readFileSync(path));
  } catch (error) {
    throw new Error(`Nothing was replayed from ${path}: ${reasonOf(error)}`);
  }
}

/** Reads JSON Lines in UTF-8, and puts the messages in order of time. */
export function parseTraffic(bytes: Uint8Array): Line[] {
  const lines = new TextDecoder('utf-8', { fatal: true }).decode(bytes).split(/\r\n?|\n/);
  const traffic = lines.flatMap((text, index) => (text.trim() ? parseLine(text, index + 1) : []));
  if (traffic.length === 0) throw new Error('it has no messages. Write one JSON object per line.');
  return traffic.sort((a, b) => a.at - b.at);
}

function parseLine(text: string, line: number): Line {
  try {
    return { ...message.parse(JSON.parse(text)), line };
  } catch (error) {
    throw new Error(
      `line ${line} is no message (${reasonOf(error)}). Each line is a JSON object with at, channelId, author, text and tags.`,
    );
  }
}

function reasonOf(error: unknown): string {
  if (!(error instanceof z.ZodError)) return error instanceof Error ? error.message : String(error);
  return error.issues.map(({ path, message }) => [...path, message].join(': ')).join('; ');
}

/** Three rooms with lulls and bursts, so that many messages come while the agent works. */
export function syntheticTraffic(seed: number, length: number): Line[] {
  const random = seeded(seed);
  const below = (bound: number) => Math.floor(random() * bound);
  const words = 'the build is green after a restart but my disk still fails to mount'.split(' ');
  let at = 0;
  return Array.from({ length }, (_, index) => {
    at += below(random() < 0.15 ? 60_000 : 2000);
    return {
      line: index + 1,
      at,
      channelId: `room${1 + below(3)}`,
      author: below(2) ? 'ada' : 'bob',
      text: Array.from({ length: 2 + below(20) }, () => words[below(words.length)]).join(' '),
      tags: [random() < 0.15 ? ADDRESSED : AMBIENT, 'chat:from-human'],
    };
  });
}
