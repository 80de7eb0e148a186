import { z } from 'zod';
import { inheritedLocus } from '../core/destination.js';
import { quoted, timestamp } from '../core/text.js';
import type { Schedules } from '../schedules/schedules.js';
import { describeTiming, instant, readTiming, shortestGap, wrong } from '../schedules/timing.js';
import { builtIn } from './built-in.js';
import { type Call, type Outcome, type Runnable, refused, succeeded } from './call.js';

const seconds = z.number().min(1).max(1e9);

const fields = z.object({
  action: z.enum(['set', 'list', 'cancel']),
  name: z.string().min(1).max(100).optional().describe('To set or cancel. Setting a name again replaces it.'),
  message: z.string().min(1).max(4000).optional().describe('What you are told when it fires.'),
  in_seconds: seconds.optional().describe('Once, this long from now.'),
  at: z.string().pipe(instant).optional().describe('Once, at an ISO 8601 time with its zone.'),
  every_seconds: seconds.optional(),
  cron: z.string().max(200).optional(),
  time_zone: z.string().max(100).optional().describe('For cron, such as Europe/Paris. UTC by default.'),
});

type Input = z.infer<typeof fields> & { check?: string | undefined };

export function schedule(schedules: Schedules): Runnable {
  const { checkNames } = schedules;
  const check = z
    .enum(checkNames)
    .optional()
    .describe('A check of the host. You are woken only if it finds something.');
  return builtIn<Input>({
    name: 'schedule',
    description:
      'Set, list or cancel reminders that wake you here later, once or repeatedly. To set one, give a name, a message and ' +
      'exactly one of in_seconds, at, every_seconds and cron. Your turn goes on.',
    input: checkNames.length > 0 ? fields.extend({ check }) : fields,
    run(input, call) {
      const { action, name } = input;
      if (action === 'list') return list(schedules, call);
      if (name === undefined)
        return refused(`Nothing was changed: give the name of the schedule to ${action}.`);
      if (action === 'set') return set(schedules, call, name, input);
      if (schedules.cancel(call.conversation, 'agent', name)) return succeeded(`Cancelled ${quoted(name)}.`);
      return refused(
        `Nothing was cancelled: you have set no schedule named ${quoted(name)}. Only the host can cancel its own.`,
      );
    },
  });
}

function set(schedules: Schedules, { conversation, locus }: Call, name: string, input: Input): Outcome {
  const { limits } = conversation.agent;
  const now = conversation.runtime.clock.now();
  const { message, in_seconds, every_seconds, cron, check } = input;
  const ways = 'in_seconds, at, every_seconds and cron';
  if (message === undefined) throw wrong('give the message that you want to be told');
  if (in_seconds !== undefined && input.at !== undefined) throw wrong(`give exactly one of ${ways}`);
  const at = input.at ? Date.parse(input.at) : in_seconds && now + Math.round(in_seconds * 1000);
  const timing = readTiming(
    { at, everyMs: every_seconds && Math.round(every_seconds * 1000), cron, timeZone: input.time_zone },
    now,
    ways,
  );
  if (at !== undefined && at <= now) throw wrong(`that time has passed. It is now ${timestamp(now)}`);
  if (shortestGap(timing, now) < limits.scheduleGapMs)
    throw wrong(`it may repeat every ${limits.scheduleGapMs / 1000} seconds at most`);
  const others = schedules
    .list(conversation)
    .filter(({ schedule }) => schedule.owner === 'agent' && schedule.name !== name);
  if (others.length >= limits.schedules)
    throw wrong(`you have ${others.length}, which is the limit. Cancel one first`);

  const first = schedules.set(
    conversation,
    { name, owner: 'agent', timing, message, check },
    inheritedLocus(locus),
  );
  return succeeded(`Set ${quoted(name)}: ${describeTiming(timing)}. It next fires at ${timestamp(first)}.`);
}

function list(schedules: Schedules, { conversation }: Call): Outcome {
  const lines = schedules.list(conversation).map(({ schedule: { name, owner, timing, message }, dueAt }) => {
    const by = owner === 'host' ? " (the host's)" : '';
    return `${quoted(name)}${by}: ${describeTiming(timing)}, next at ${timestamp(dueAt)}: ${quoted(message, 200)}`;
  });
  const now = timestamp(conversation.runtime.clock.now());
  return succeeded(
    [`It is now ${now}.`, ...(lines.length > 0 ? lines : ['There are no schedules.'])].join('\n'),
  );
}
