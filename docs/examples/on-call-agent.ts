// The on-call agent without its model, store and HTTP server, so that a test can give it others.
import { type FrameworkOptions, type PushEvent, tool } from 'earshot';
import { z } from 'zod';

const Service = z.enum(['api', 'web']);

const restart = tool({
  name: 'restart',
  description: 'Restarts a service.',
  input: z.object({ service: Service }),
  needsApproval: true,
  run: ({ service }) => `Pretended to restart ${service}.`,
});

export const onCall = {
  agents: [{ name: 'on-call', systemPrompt: 'You are on call. Sum alerts up, and restart what is down.' }],
  tools: [restart],
  gate: {
    policies: [
      { name: 'critical', match: { tagsAny: ['alert:critical'] }, behavior: 'always' },
      { name: 'warnings', match: { tagsAny: ['alert:warning'] }, behavior: { debounce: 30_000 } },
    ],
    default: 'defer',
  },
} satisfies FrameworkOptions;

export const Alert = z.object({
  id: z.string().min(1).max(100),
  service: Service,
  level: z.enum(['critical', 'warning', 'resolved']),
  summary: z.string(),
});

export function eventOf({ id, service, level, summary }: z.infer<typeof Alert>): PushEvent {
  return {
    // A webhook that is delivered twice counts once.
    eventId: id,
    content: `${service} is ${level}: ${summary}`,
    tags: [`alert:${level}`],
    // News of a service replaces what the agent has not read yet, so one that recovers in time wakes nobody.
    coalesce: { key: service },
  };
}
