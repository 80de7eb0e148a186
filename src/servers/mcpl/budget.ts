import type { ChannelPort } from '../../core/server.js';

const DAY_MS = 24 * 60 * 60_000;
const KEY = 'inference-budget';

interface Ledger {
  day: number;
  spent: number;
}

/** A server's tokens for each UTC day. The most that a request can cost is stored before it is made. */
export class Budget {
  readonly #port: Pick<ChannelPort, 'state' | 'clock'>;
  readonly #tokensPerDay: number;
  #ledger: Promise<Ledger> | undefined;

  constructor(port: Pick<ChannelPort, 'state' | 'clock'>, tokensPerDay: number) {
    this.#port = port;
    this.#tokensPerDay = tokensPerDay;
  }

  /** Sets `tokens` aside, if that many are left. Returns the function that replaces them with what was used. */
  async reserve(tokens: number): Promise<((used: number) => Promise<void>) | undefined> {
    const ledger = await this.#load();
    const day = Math.floor(this.#port.clock.now() / DAY_MS);
    if (day > ledger.day) Object.assign(ledger, { day, spent: 0 });
    if (ledger.spent + tokens > this.#tokensPerDay) return undefined;
    const reservedOn = ledger.day;
    const charge = async (amount: number) => {
      if (ledger.day !== reservedOn) return;
      ledger.spent += amount;
      await this.#port.state.set(KEY, ledger);
    };
    await charge(tokens);
    return (used) => charge(used - tokens);
  }

  #load(): Promise<Ledger> {
    this.#ledger ??= this.#port.state.get<Ledger>(KEY).then(
      (stored) => stored ?? { day: 0, spent: 0 },
      (error) => {
        this.#ledger = undefined;
        throw error;
      },
    );
    return this.#ledger;
  }
}
