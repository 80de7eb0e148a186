/** Every bound of the runtime. A host can change each, for all agents or for one. */
export const DEFAULT_LIMITS = {
  /** Bytes of text, and of `context`, in one write. */
  writeBytes: 1024 * 1024,
  /** Bytes of images and files in one write. */
  mediaBytes: 20 * 1024 * 1024,
  /** Characters of one tool result that a request shows. The rest stays in the store. */
  resultChars: 50_000,
  /** Characters of one response, past which it counts as cut by `length`. */
  responseChars: 1_000_000,
  /** Waiting wakes per destination, past which a write that would wake is refused. */
  waitingWakes: 10_000,
  roundsPerTurn: 100,
  /** Rounds in a row that only correct the one before, such as after a response cut by `length`. */
  corrections: 2,
  /** Bounce notices that wake the agent between one outside write and the next. */
  bounces: 2,
  toolMs: 5 * 60_000,
  /** How long a model's stream may stay silent. */
  silenceMs: 2 * 60_000,
  postMs: 30_000,
  /** How long `gatherContext` or a schedule's check may take. */
  hookMs: 10_000,
  /** How long a server may take to render a batch of notices. */
  renderMs: 5000,
  /** How long one request for a summary may take. */
  summaryMs: 5 * 60_000,
  /** Times that one request is built anew because the provider objected to something in it. */
  repairs: 6,
  /** Unrendered batches in one conversation, past which a notice is shown as it is. */
  pendingBatches: 256,
  sleepMs: 7 * 24 * 60 * 60_000,
  /** Schedules that an agent may set in one conversation, and how often one of them may fire. */
  schedules: 50,
  scheduleGapMs: 60_000,
  /** Scripts that run at once in one conversation. */
  scripts: 4,
  /** Characters of a script's code, and of each of its output and its result. */
  scriptChars: 100_000,
  scriptOutputChars: 20_000,
  /** A script's whole interpreter, which needs 16 MB to start. */
  scriptMemoryBytes: 64 * 1024 * 1024,
  scriptStackBytes: 1024 * 1024,
  /** How long a script may compute, and how long it may last with its waits. */
  scriptCpuMs: 10_000,
  scriptMs: 60 * 60_000,
  /** Tool calls and timers of one script. */
  scriptCalls: 1000,
  /** Characters of JSON in the input of one such call. */
  scriptInputChars: 1_000_000,
  /** How long `run` and `wait` wait, before they leave a script to the background. */
  scriptWaitMs: 30_000,
  requestRetries: 5,
  postRetries: 5,
  /** Starts of one turn, past which a turn that crashes keep cutting is given up. */
  turnAttempts: 3,
  /** Failed turns in a row that pause a conversation. */
  failuresToPause: 10,
  /** Turns in a row in one channel that only bots woke. More wait until a person speaks there. */
  botTurns: 6,
  /** Turns an hour in one conversation that neither a person nor API input woke. */
  unpromptedTurns: 120,
  /** Input and output tokens of all an agent's requests in one UTC day. The request that crosses it is finished. */
  tokensPerDay: Infinity,
  /** Calls of one conversation that may wait for approval, and how long each may. */
  approvals: 100,
  approvalMs: 24 * 60 * 60_000,
};

/** The bounds that belong to the process and not to an agent. */
export const DEFAULT_PROCESS_LIMITS = {
  /** How long `start` waits for a server, and for a module. */
  serverStartMs: 30_000,
  /** On a shared store, how long a server that no process has keeps its channels, its tools and its waiting posts. */
  serverAwayMs: 24 * 60 * 60_000,
  /** How long a module's `onProcess` may take. */
  eventMs: 30_000,
  /** Events in a chain, each pushed by a module while it handled the one before. */
  eventDepth: 8,
  requestsInFlight: 64,
  /** Bytes of messages and pushes that wait to be stored, past which the next is refused. */
  intakeBytes: 256 * 1024 * 1024,
  /** How long `stop` waits for tools and posts, and then again for servers. */
  stopMs: 2000,
  /** Scripts that run at once, each in a thread. */
  scriptThreads: 16,
  /** Idle conversations kept in memory. */
  idleConversations: 1000,
  idleMs: 10 * 60_000,
};

export type Limits = typeof DEFAULT_LIMITS;
export type ProcessLimits = typeof DEFAULT_PROCESS_LIMITS;

/** 1 s, doubling with each failure, to 5 min. */
export const backOff = (failures: number): number => Math.min(1000 * 2 ** (failures - 1), 5 * 60_000);
