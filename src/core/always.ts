/** As `finally`, which costs three promises more since it waits for what its callback returns. */
export function always<T>(work: Promise<T>, after: () => void): Promise<T> {
  return work.then(
    (value) => {
      after();
      return value;
    },
    (error) => {
      after();
      throw error;
    },
  );
}
