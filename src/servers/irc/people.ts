import type { ChannelPort } from '../../core/server.js';
import { asciiLower } from './options.js';

/** Who sent a message, as far as IRC can tell. */
export interface Sender {
  nick: string;
  /** `user@host`. */
  address: string;
  account?: string | undefined;
}

/** Somebody who has written in private. `id` is their channel's, and stays when their nick changes. */
export interface Person extends Sender {
  id: string;
}

const KEY = 'people';

/** Past this many, whoever has been silent longest cannot be written to until they write again. */
const MOST = 1000;

const maskOf = ({ nick, address }: Sender) => asciiLower(`${nick}!${address}`);

/** The private channels. A nick alone names nobody, since anyone may take it next. */
export class People {
  readonly #port: ChannelPort;
  readonly #maxLength: number;
  /** By id, the longest silent first. */
  readonly #known = new Map<string, Person>();
  /** Resolves once every change so far is durable, or has been reported. */
  saved: Promise<void> = Promise.resolve();

  constructor(port: ChannelPort, maxLength: number) {
    this.#port = port;
    this.#maxLength = maxLength;
  }

  /** Registers those of earlier runs, for whom posts and timers may be waiting. */
  async restore(): Promise<void> {
    const people = (await this.#port.state.get<Person[]>(KEY)) ?? [];
    for (const person of people) this.#known.set(person.id, person);
    this.#register(people);
  }

  get(id: string): Person | undefined {
    return this.#known.get(id);
  }

  /** The account, or else the whole mask under which the sender first wrote in private. */
  idOf(sender: Sender): string {
    if (sender.account) return `account:${asciiLower(sender.account)}`;
    return this.#at(sender).findLast(({ account }) => !account)?.id ?? maskOf(sender);
  }

  /** Makes sure that the sender has a private channel, and that it leads to where they are now. */
  meet(sender: Sender): void {
    this.#put({ ...sender, id: this.idOf(sender) });
  }

  rename(sender: Sender, nick: string): void {
    for (const person of this.#at(sender)) this.#put({ ...person, nick });
  }

  #at({ nick, address }: Sender): Person[] {
    return [...this.#known.values()].filter(
      (person) => person.address === address && asciiLower(person.nick) === asciiLower(nick),
    );
  }

  #put(person: Person): void {
    const before = this.#known.get(person.id);
    this.#known.delete(person.id);
    this.#known.set(person.id, person);
    if (before?.nick === person.nick && before.address === person.address) return;

    this.#register([person]);
    const [oldest] = this.#known.keys();
    if (oldest !== undefined && this.#known.size > MOST) {
      this.#known.delete(oldest);
      this.#port.unregister([oldest]);
    }
    this.saved = this.saved
      .then(() => this.#port.state.set(KEY, [...this.#known.values()]))
      .catch((error) => this.#port.report(error));
  }

  #register(people: readonly Person[]): void {
    this.#port.register(
      people.map(({ id, nick }) => ({ id, label: `@${nick}`, private: true, maxLength: this.#maxLength })),
    );
  }
}
