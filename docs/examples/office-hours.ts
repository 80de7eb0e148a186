// A subclassed gate: outside office hours only #outages wakes the agent, and the rest waits for the morning.
import { AgentFramework, EventGate, type GateEvent, type GateVerdict, memoryStore } from 'earshot';
import { ManualClock, MockChannelServer, MockMembrane } from 'earshot/testing';

const inOffice = (ms: number) =>
  Temporal.Instant.fromEpochMilliseconds(ms).toZonedDateTimeISO('Europe/Paris');

class OfficeHours extends EventGate {
  override evaluate(event: GateEvent): GateVerdict {
    const verdict = super.evaluate(event);
    if (!verdict.trigger || event.channelLabel === 'outages') return verdict;

    // A policy, such as a rate limit, may have put the wake off already.
    const due = inOffice(verdict.notBefore ?? this.clock.now());
    if (due.hour >= 9 && due.hour < 18) return verdict;
    const opening = due.add({ days: due.hour < 9 ? 0 : 1 }).withPlainTime('09:00');
    return { ...verdict, policy: 'office-hours', notBefore: opening.epochMilliseconds };
  }
}

console.log('SCRIPTED MODEL, chat and clock: one night passes at once. The gate and the runtime are real.');
const HOUR = 3_600_000;
const clock = new ManualClock('2027-01-04T22:00+01:00');
const chat = new MockChannelServer('chat', { channels: ['general', 'outages'] });

const framework = await AgentFramework.create({
  store: memoryStore(),
  membrane: new MockMembrane([], { fallback: 'On it.' }),
  agents: [{ name: 'helper', systemPrompt: 'You help in the team chat.', scope: 'channel' }],
  servers: [chat],
  gate: (hooks) => new OfficeHours(hooks),
  clock,
});

const log = (line: string) => console.log(inOffice(clock.now()).toPlainTime().toString().slice(0, 5), line);
framework.on('publish:settled', ({ destination }) => log(`helper answers in #${destination.channelId}`));
await framework.start();

for (const channel of ['general', 'outages']) {
  log(`ada asks in #${channel}`);
  await chat.say(channel, 'Could you look at this?');
  await clock.advance(HOUR);
}
await clock.advance(12 * HOUR);
await framework.stop();
