import { z } from 'zod';
import type { Agent } from '../agent/agent.js';
import type { Directory } from '../agent/directory.js';
import { MAIN_CONVERSATION, RESERVED_PREFIX } from '../agent/names.js';
import type { Schedule, Timing } from '../agent/timers.js';
import type { Rooms } from '../channels/rooms.js';
import type { Locus } from '../core/destination.js';
import type { Runtime } from '../core/runtime.js';
import { quoted } from '../core/text.js';
import { validate } from '../core/validate.js';
import type { Schedules } from '../schedules/schedules.js';
import { instant, readTiming, wrong } from '../schedules/timing.js';

/** Give exactly one of `at`, `everyMs` and `cron`. */
export interface ScheduleOptions {
  /** Declaring the same schedule again changes nothing, so a host can do that at every start. */
  name: string;
  /** What the agent is told at each firing. */
  message: string;
  /** Once. Text needs its zone. */
  at?: Date | number | string;
  everyMs?: number;
  cron?: string;
  /** For `cron`. UTC by default. */
  timeZone?: string;
  /** The name of one of the framework's `checks`. */
  check?: string;
  /** Where the turn speaks. By default that is the agent's `home`. */
  channel?: string;
  /** In place of `channel`, the key of a private history. Its turns speak to the host. */
  conversation?: string;
}

export interface ScheduleInfo extends Pick<Schedule, 'name' | 'owner' | 'message' | 'check'> {
  timing: Timing;
  nextAt: number;
}

type Place = Pick<ScheduleOptions, 'channel' | 'conversation'>;

const name = z.string().min(1).max(1000);

const scheduleOptions = z.strictObject({
  name,
  message: z.string().min(1).max(100_000),
  at: z
    .union(
      [z.date(), z.int().min(0).max(8.64e15), instant],
      'expected a Date, milliseconds, or a time with its zone',
    )
    .transform((at) => new Date(at).getTime())
    .optional(),
  everyMs: z.int().min(1000).max(1e13).optional(),
  cron: name.optional(),
  timeZone: name.optional(),
  check: name.optional(),
  channel: name.optional(),
  conversation: name.optional(),
});

/** The schedules that the host sets. The agent can see them, and cannot change them. */
export class HostSchedules {
  readonly #runtime: Runtime;
  readonly #directory: Directory;
  readonly #rooms: Rooms;
  readonly #schedules: Schedules;
  /** The latest unfinished change of each schedule. */
  readonly #changing = new Map<string, Promise<unknown>>();

  constructor(runtime: Runtime, directory: Directory, rooms: Rooms, schedules: Schedules) {
    this.#runtime = runtime;
    this.#directory = directory;
    this.#rooms = rooms;
    this.#schedules = schedules;
  }

  async declare(agent: Agent, given: ScheduleOptions): Promise<void> {
    const { lifecycle, clock } = this.#runtime;
    const options = validate(scheduleOptions, given, 'invalid-input', 'No schedule was set');
    const { name, message, check } = options;
    const schedule: Schedule = {
      name,
      owner: 'host',
      message,
      check,
      timing: readTiming(options, clock.now(), 'at, everyMs and cron'),
    };
    this.#schedules.assertCheck(check);
    lifecycle.assertRunning();
    return this.#inOrder(agent, name, () => this.#declare(agent, schedule, options));
  }

  async #declare(agent: Agent, schedule: Schedule, options: Place): Promise<void> {
    const { name } = schedule;
    await this.#rooms.registry.settle();
    const { key, locus } = this.#placeOf(agent, options);

    const declaration = JSON.stringify([schedule, locus]);
    const declared = () => agent.shared.get('declared', agent.name, name);
    const stands = () => declared()?.conversation === key && declared()?.declaration === declaration;
    if (stands()) return;
    const before = declared();
    if (before && before.conversation !== key) await this.#cancel(agent, name);
    await this.#directory.change(agent, key, (conversation) => {
      // Another process may have declared it while the conversation was being loaded.
      if (stands()) return;
      this.#schedules.set(conversation, schedule, locus);
      agent.shared.set('declared', agent.name, name, { conversation: key, declaration });
    });
  }

  async cancel(agent: Agent, name: string): Promise<boolean> {
    this.#runtime.lifecycle.assertRunning();
    return this.#inOrder(agent, name, () => this.#cancel(agent, name));
  }

  async #cancel(agent: Agent, name: string): Promise<boolean> {
    const declared = agent.shared.get('declared', agent.name, name);
    if (!declared) return false;
    return this.#directory.change(agent, declared.conversation, (conversation) => {
      agent.shared.set('declared', agent.name, name, undefined);
      return this.#schedules.cancel(conversation, 'host', name);
    });
  }

  list(agent: Agent, key: string): Promise<ScheduleInfo[]> {
    return this.#directory.read(agent, key, (conversation) =>
      this.#schedules
        .list(conversation)
        .map(({ schedule: { lastWrite: _, timing, ...schedule }, dueAt }) => ({
          ...schedule,
          timing: { ...timing },
          nextAt: dueAt,
        })),
    );
  }

  /** A change reads where the schedule is and then waits for that conversation, so two of one name cannot overlap. */
  #inOrder<T>(agent: Agent, name: string, change: () => Promise<T>): Promise<T> {
    const id = JSON.stringify([agent.name, name]);
    const changed = Promise.resolve(this.#changing.get(id)).then(change, change);
    this.#changing.set(id, changed);
    return this.#runtime.activity.during(changed).finally(() => {
      if (this.#changing.get(id) === changed) this.#changing.delete(id);
    });
  }

  #placeOf(agent: Agent, { channel, conversation }: Place): { key: string; locus: Locus | undefined } {
    const rooms = this.#rooms;
    if (channel === undefined) {
      const key = conversation ?? MAIN_CONVERSATION;
      if (key !== MAIN_CONVERSATION && key.startsWith(RESERVED_PREFIX))
        throw wrong(
          `a conversation's key cannot begin with "${RESERVED_PREFIX}". For a channel's, give channel`,
        );
      return { key, locus: rooms.homeOf(agent, key, undefined) };
    }
    if (conversation !== undefined)
      throw wrong('a channel has its own conversation, so give only one of the two');
    const [to, other] = rooms.registry.match(channel);
    if (!to) throw wrong(`no server has registered a channel ${quoted(channel)}`);
    if (other) throw wrong(`several channels are named ${quoted(channel)}. Use serverId:channelId`);
    return { key: rooms.conversationFor(agent, to), locus: { kind: 'channel', to } };
  }
}
