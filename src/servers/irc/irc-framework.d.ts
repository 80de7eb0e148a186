/** The part of the package that is used here. It ships no types. */
declare module 'irc-framework' {
  export interface Message {
    command: string;
    params: string[];
    tags: Record<string, string | undefined>;
    /** The sender's, and empty where there is none. A server has no `ident`. */
    nick: string;
    ident: string;
    hostname: string;
  }

  /** The client handles a message only if `next` is called. */
  type RawMiddleware = (
    command: string,
    message: Message,
    line: string,
    client: Client,
    next: () => void,
  ) => void;

  export class Client {
    connection: { end(lastLine: string | undefined, force: boolean): void };
    use(plugin: (client: Client, raw: { use(middleware: RawMiddleware): void }) => void): void;
    on(event: 'socket close', listener: (error: Error | false) => void): void;
    on(event: 'sasl failed', listener: (event: { reason: string }) => void): void;
    connect(options: Record<string, unknown>): void;
    raw(line: string): void;
    caseLower(name: string): string;
  }
}
