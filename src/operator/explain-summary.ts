import { type Destination, destinationKey } from '../core/destination.js';
import type { CutShort, DropReason } from '../core/records.js';
import { plural, quoted, timestamp } from '../core/text.js';
import { reaches } from './explain-replies.js';
import type { MessageAccount, Reply, WakeHold } from './explanation.js';

const LISTED = 5;

const HOLDS: Record<WakeHold['by'], string> = {
  pause: 'an operator has paused the agent',
  budget: "the agent has used the day's tokens (tokensPerDay)",
  failures: 'failed turns have paused the agent here, but for a try now and then',
  'back-off': 'it is backing off from a failed turn',
  sleep: 'the agent is asleep',
  mute: 'the channel is muted',
  debounce: 'it is debounced',
  delay: 'the gate has delayed it',
  botTurns: 'too many turns in a row were for bots (botTurns), so it waits for a person to speak there',
  unpromptedTurns: 'too many turns this hour were not for a person (unpromptedTurns)',
  turn: 'another turn has yet to end',
  post: 'a reply that may answer it is on its way',
};

const DROPS: Record<DropReason, string> = {
  heard: 'another turn had already heard it',
  answered: 'the agent had already spoken there after reading it',
  gone: 'it was no longer where its turn could read it',
};

const CUTS: Record<CutShort, string> = {
  refused: 'the provider refused',
  limit: 'ended at a limit',
  aborted: 'was aborted',
  'given-up': 'was given up after repeated crashes',
  braked: 'a pause or the budget stopped',
  failed: 'failed',
};

/** A message has an id in the history only once it is stored, so fewer things can have become of that one. */
const NEVER_THERE = {
  id: `- It is in another conversation. An id from the history is looked for in one only, so give that one.
- The id is wrong, or names something that the agent said or did.`,
  messageId: `- The id or its channel is wrong.
- The id is not its sender's but one from the history, which is given as an id, with its conversation.
- It never reached the host, or was refused: its channel is not registered, it is too large, or too many wakes were waiting.
- The agent does not hear that channel, because of its channels option or because the channel is closed.`,
};

const GONE = `- Its sender replaced or deleted it before it was read.
- It was an ask that was refused or given up before it was read.
- It was erased.`;

/** `elsewhere` names the other agents and conversations that have it. */
export function summarizeAbsence(
  what: string,
  by: keyof typeof NEVER_THERE,
  elsewhere: readonly string[],
): string {
  const others =
    elsewhere.length > 0 ? ` There is one with that id in ${elsewhere.slice(0, LISTED).join(', ')}.` : '';
  return `Not found: ${what}.${others} That has one of these causes:\n${NEVER_THERE[by]}\n${GONE}`;
}

/** The outcome comes first, then a line for each step that led to it. */
export function summarize(versions: readonly MessageAccount[]): string {
  const label = (index: number) =>
    versions.length > 1 ? `Version ${index + 1} of ${versions.length}. ` : '';
  return versions
    .map((account, index) =>
      [
        label(index) + outcome(account),
        arrival(account),
        reading(account),
        ...replies(account),
        ...wake(account),
      ].join('\n'),
    )
    .join('\n\n');
}

function outcome(account: MessageAccount): string {
  const { wake, replies, channel, read, source } = account;
  const any = (kind: Reply['kind']) => replies.some((reply) => reply.kind === kind);
  const answered = replies.some(reaches(channel)) || (!channel && source !== 'api' && any('said'));
  if (wake.kind === 'none')
    return read && !read.leftOut ? 'Read, but it did not wake the agent.' : 'It did not wake the agent.';
  if (wake.kind === 'dropped' && wake.reason === 'heard' && source !== 'api')
    return 'Heard in another turn, so it got none of its own.';
  const willDrop = wake.kind === 'kept' && wake.willDrop;
  if (willDrop === 'heard') return 'Heard in another turn, so it gets none of its own.';
  if (wake.kind === 'running') return 'Its turn has not ended yet.';
  if (answered || willDrop === 'answered') return 'Answered.';
  if (any('sending')) return 'The reply is on its way.';
  if (wake.kind === 'kept') return 'Not answered yet: it is waiting for a turn.';
  if (wake.kind === 'dropped' && wake.reason === 'answered') return 'Answered.';
  if (any('draft')) return 'Not answered: the reply is held as a draft.';
  if (any('skipped')) return 'Not answered: the agent chose not to reply.';
  if (wake.kind === 'spent' && wake.cutShort) return 'Not answered: its turn was cut short.';
  if (any('said')) return 'Not answered there: the agent spoke elsewhere.';
  if (any('unsent')) return 'The agent wrote a reply that its turn did not send.';
  if (wake.kind === 'dropped') return 'Not answered: its wake was dropped.';
  if (!read) return 'Not answered: it has not been read.';
  return read.leftOut ? 'Not answered: the model never saw it.' : 'Not answered: the agent sent nothing.';
}

function arrival({ source, text, author, channel, at, verdict }: MessageAccount): string {
  const what = source === 'api' ? 'ask' : source === 'module' ? "module's message" : source;
  const from = (author ? ` from ${quoted(author.name)}` : '') + (channel ? ` in ${channel.name}` : '');
  const came = `The ${what} ${quoted(text, 60)}${from} came at ${timestamp(at)}.`;
  if (!verdict) return came;
  const judge = verdict.policy === undefined ? 'The gate' : `The policy ${quoted(verdict.policy)}`;
  return `${came} ${judge} ${verdict.trigger ? 'gave it a wake' : 'gave it no wake'}.`;
}

function reading({ read, request }: MessageAccount): string {
  if (!read) return 'It is unread, and waits in the inbox.';
  const branch =
    read.otherBranch === undefined
      ? ''
      : ` That is on the branch ${quoted(read.otherBranch)}, not the current one.`;
  const when = `at ${timestamp(read.at)} (row ${read.position})`;
  if (read.leftOut)
    return `It was left out of a long backlog ${when}: the model was told only how many there were.${branch}`;
  if (!request) return `It was read ${when}, and no request has carried it yet.${branch}`;
  const carrier = `${request.round ? `request ${request.round}` : 'a request'} of turn ${request.turn}`;
  return `It was read ${when}, and carried by ${carrier}${request.returned ? '' : ', which has had no response'}.${branch}`;
}

function replies(account: MessageAccount): string[] {
  const lines = [
    ...new Set(
      account.replies.map(
        (reply) => describe(reply, account) + (reply.otherBranch ? ' That is on another branch.' : ''),
      ),
    ),
  ];
  if (lines.length <= LISTED) return lines;
  return [`After ${plural(lines.length - LISTED, 'earlier step')}:`, ...lines.slice(-LISTED)];
}

function describe(reply: Reply, { channel, source }: MessageAccount): string {
  const place = (to: Destination | undefined) => {
    if (!to) return source === 'api' ? 'to the caller' : 'to the host or an API caller';
    if (channel && destinationKey(channel) === destinationKey(to)) return `in ${channel.name}`;
    return `in ${quoted(`${to.serverId}:${to.channelId}${to.threadId === undefined ? '' : `/${to.threadId}`}`)}`;
  };
  const text = 'text' in reply && quoted(reply.text, 60);
  switch (reply.kind) {
    case 'said':
      return `The agent said ${text} ${place(reply.to)} at ${timestamp(reply.at)}.`;
    case 'sending':
      return `Its post ${text} ${place(reply.to)} has yet to be delivered.`;
    case 'draft':
      return `Its text ${text} is held as draft ${reply.draft}: ${quoted(reply.detail, 200)}.`;
    case 'skipped':
      return `The agent called skip_reply${reply.reason ? `, because ${quoted(reply.reason, 200)}` : ' and gave no reason'}.`;
    case 'called':
      return `The agent called ${reply.tool}${reply.failed ? ', which failed' : ''}.`;
    case 'unsent':
      return `The agent wrote ${text}, which its turn did not send: its prose settings kept it private, or its draft has since been discarded or resent.`;
  }
}

function wake({ wake }: MessageAccount): string[] {
  switch (wake.kind) {
    case 'none':
      return [];
    case 'unrecorded':
      return ['The store has no record of its wake, as after an import.'];
    case 'running':
      return [`Turn ${wake.turn} has its wake. If no host is running, that turn resumes at the next start.`];
    case 'spent':
      return [
        `Its wake was spent by turn ${wake.turn}${wake.cutShort ? `, which ${CUTS[wake.cutShort]}` : ''}.`,
      ];
    case 'dropped':
      return [`Its wake was dropped at ${timestamp(wake.at)}, because ${DROPS[wake.reason]}.`];
    case 'kept':
      if (wake.willDrop) return [`Its wake will be dropped once it is due, because ${DROPS[wake.willDrop]}.`];
      if (wake.holds.length === 0)
        return ['Its wake is due, and waits only for a running host to take it up.'];
      return wake.holds.map(({ by, until, cause }) => {
        const when = until === undefined ? '' : ` until ${timestamp(until)}`;
        return `Its wake is kept${when}: ${HOLDS[by]}.${cause === undefined ? '' : ` The error: ${quoted(cause, 200)}.`}`;
      });
  }
}
