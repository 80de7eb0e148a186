/**
 * All that the checker knows of a run. Every text carries a token that is used once: `<m1>` for what comes in,
 * `<w2>` for the model's words and `<t3>` for a timer. `chat` names a conversation, as `agent conversation`.
 */
export type Entry =
  // What servers and callers see.
  | { is: 'sent'; token: string; place: string; ambient: boolean; replaces?: string; deletes?: boolean }
  | { is: 'receipt'; token: string; accepted: boolean; outcome?: string }
  | { is: 'asked'; token: string; chat: string; id: string; own: boolean; steer: boolean }
  | { is: 'answer'; token: string; text?: string; error?: string }
  | { is: 'handed'; key: string; place: string; text: string; fate: string }
  | { is: 'landed'; key: string; place: string; text: string }
  | { is: 'worked'; token: string }
  // What the model sees and does.
  | { is: 'request'; chat: string; head: string; messages: Shown[]; problems: string[] }
  | { is: 'summary'; chat: string; text: string }
  | { is: 'response'; chat: string; request: number; kind: string; finished: boolean; words: Word[] }
  // What the host is told.
  | { is: 'turn'; chat: string; turn: string; place?: string; reason: string; resumed: boolean }
  | { is: 'stored'; chat: string }
  | { is: 'ended'; chat: string; turn: string; outcome: string }
  | { is: 'settled'; chat: string; key: string; delivered: boolean }
  | { is: 'break'; chat: string; reason: string }
  | { is: 'dropped'; chat: string; reason: string }
  | { is: 'drafts'; chat: string; text: string }
  // What the host does, and what befalls it.
  | { is: 'branching' | 'branched'; chat: string; how: string }
  | { is: 'aborting'; chat: string }
  | { is: 'fault'; what: string; unconfirmed?: boolean }
  | { is: 'note'; what: string }
  | { is: 'error' | 'restless'; what: string }
  /** Faults have ended and nothing is left to do. What follows only brings unread chatter to light. */
  | { is: 'rest' };

export interface Shown {
  role: string;
  /** Its text blocks. A call or a result is its JSON. */
  blocks: string[];
}

export interface Word {
  token: string;
  /** A place, `locus`, or `nowhere`. A timer comes back to its locus. */
  to: string;
  by: 'prose' | 'tool' | 'script' | 'resend' | 'schedule' | 'self-wake';
  /** For a resend: the model was told that the draft may have been delivered. */
  knowingly?: boolean;
}

/** An entry with its place in the log and its time. */
export type Logged = Entry & { n: number; at: number };

export const tokensIn = (text: string): string[] => text.match(/<[mwt]\d+>/g) ?? [];

/** The log as a story. A request shows only what it adds to the one before. */
export function transcript(log: readonly Logged[]): string {
  const latest = new Map<string, string[]>();
  const lines = log.map(({ n, at, is, ...fields }) => {
    const lead = `${String(n).padStart(4)} ${(at / 1000).toFixed(3).padStart(9)}s ${is.padEnd(9)}`;
    if (is === 'summary') return `${lead} ${fields.chat} ${tokensIn(fields.text).join(' ')}`;
    if (!('messages' in fields)) {
      const told = Object.entries(fields).filter(([, value]) => value !== undefined && value !== false);
      return `${lead} ${told.map(([name, value]) => `${name}=${JSON.stringify(value)}`).join(' ')}`;
    }
    const blocks = fields.messages.flatMap(({ role, blocks }) => blocks.map((text) => `${role}: ${text}`));
    const before = latest.get(fields.chat) ?? [];
    const continues = before.every((text, i) => text === blocks[i]);
    latest.set(fields.chat, blocks);
    const added = blocks.slice(continues ? before.length : 0).map((text) => text.replace(/( blah)+/g, ' …'));
    return [`${lead} ${fields.chat}${continues ? '' : ' (from the top)'}`, ...added]
      .map((text) => text.replaceAll('\n', ' ⏎ '))
      .join(`\n${' '.repeat(28)}`);
  });
  return lines.join('\n');
}
