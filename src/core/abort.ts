/** Calls `listener` when `signal` aborts, at once if it has. Returns a function that stops listening. */
export function onAbort(signal: AbortSignal | undefined, listener: (reason: Error) => void): () => void {
  const tell = () => listener(signal?.reason);
  if (signal?.aborted) tell();
  else signal?.addEventListener('abort', tell);
  return () => signal?.removeEventListener('abort', tell);
}

/** Settles as `work` does, or with the signal's reason once it aborts. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const unlisten = onAbort(signal, reject);
    work.then(resolve, reject).then(unlisten);
  });
}
