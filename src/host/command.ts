/** What a command has of its process. */
export interface Surroundings {
  env: Readonly<Record<string, string | undefined>>;
  /** Aborts when the user asks the command to stop. */
  signal: AbortSignal;
  stdin: NodeJS.ReadStream;
  /** For output that is not whole lines. */
  stdout: NodeJS.WriteStream;
  /** The result, on stdout. */
  print(text: string): void;
  /** Progress and errors, on stderr. */
  note(text: string): void;
}

export interface Command {
  /** One line for the list of commands. */
  summary: string;
  help: string;
  run(args: string[], surroundings: Surroundings): Promise<void>;
}

/** The command line is wrong, and nothing was tried. The message quotes no value, which may hold a password. */
export class UsageError extends Error {}
