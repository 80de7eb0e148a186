import { setMaxListeners } from 'node:events';
import { messageOf } from '../../core/errors.js';
import type { ChannelPort, PublishResult } from '../../core/server.js';
import { Api, OFFLINE_MS, type Outgoing } from './api.js';
import { Directory, idOf, type Place } from './directory.js';
import { stayConnected } from './gateway.js';
import { Listener } from './listener.js';
import type { Settings } from './options.js';
import { Relay } from './relay.js';

const FIRST_START = 'first-start';

export const NOT_ALLOWED = 'that is no Discord channel or thread that the host allows and the bot can see';

/** The server from one start to its stop. */
export class Connection {
  readonly port: ChannelPort;
  readonly api: Api;
  readonly directory: Directory;
  readonly #settings: Settings;
  readonly #stop = new AbortController();
  #finished: Promise<void> | undefined;

  constructor(settings: Settings, port: ChannelPort) {
    // Every request and download in flight listens.
    setMaxListeners(0, this.#stop.signal);
    this.#settings = settings;
    this.port = port;
    this.api = new Api(settings, this.#stop.signal);
    this.directory = new Directory(settings, port, this.api);
  }

  /** Resolves once the first login has succeeded or failed. Further ones follow by themselves. */
  async start(): Promise<void> {
    const { port, api, directory } = this;
    const settings = this.#settings;
    const stopped = this.#stop.signal;
    const stored = await port.state.get<number>(FIRST_START);
    const firstStart = stored ?? port.clock.now();
    if (stored === undefined) await port.state.set(FIRST_START, firstStart);
    await directory.load();

    const relay = new Relay(settings, port, directory, stopped);
    const listener = new Listener({ settings, port, api, directory, relay, stopped, firstStart });
    this.#finished = stayConnected(settings, port, stopped, listener).then(
      () => listener.stop(),
      (error) => port.report(error),
    );
    await listener.settled;
  }

  async stop(): Promise<void> {
    this.#stop.abort();
    await this.#finished;
  }

  /** The one way out. Throws if the outcome is unknown. */
  async post(place: Place, message: Outgoing): Promise<PublishResult> {
    const later = (reason: string) => ({ delivered: false, reason, retryAfterMs: OFFLINE_MS });
    try {
      if (!(await this.directory.has(place)))
        return this.directory.surveyed
          ? { delivered: false, reason: NOT_ALLOWED }
          : later('Discord is not connected');
    } catch (error) {
      return later(`Discord could not be asked about the channel (${messageOf(error)})`);
    }
    return this.api.post(idOf(place), message);
  }

  async showTyping(place: Place): Promise<void> {
    if (this.directory.get(idOf(place))?.channelId !== place.channelId) return;
    // The next indicator is seconds away, and a post reports any fault that lasts.
    await this.api.typing(idOf(place)).catch(() => {});
  }
}
