import { inspect } from 'node:util';
import { MembraneError } from 'earshot';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { connect, providers, user } from './harness.js';

const RETRYABLE = { retryable: true, permanent: false };
const PERMANENT = { retryable: false, permanent: true };
const NEITHER = { retryable: false, permanent: false };

describe.each(providers)('%s', (provider) => {
  test.each([
    [
      { status: 429, headers: { 'retry-after': '3' } },
      { ...RETRYABLE, retryAfterMs: 3000 },
    ],
    [{ status: 429, headers: { 'retry-after': '3', 'retry-after-ms': '2500' } }, { retryAfterMs: 2500 }],
    [{ status: 503, headers: { 'retry-after': 'Thu, 01 Jan 2015 00:00:00 GMT' } }, { retryAfterMs: 0 }],
    [
      { status: 529, type: 'overloaded_error' },
      { ...RETRYABLE, retryAfterMs: undefined },
    ],
    [{ status: 408, type: 'slow' }, RETRYABLE],
    [{ status: 429, type: 'insufficient_quota', code: 'insufficient_quota' }, PERMANENT],
    [
      {
        status: 400,
        type: 'invalid_request_error',
        message: 'Your credit balance is too low to access the API.',
      },
      PERMANENT,
    ],
    [{ status: 402 }, PERMANENT],
    [{ status: 403 }, PERMANENT],
    [{ status: 404 }, PERMANENT],
    [
      { status: 400, type: 'invalid_request_error', message: 'prompt is too long: 9 tokens > 8 maximum' },
      { ...NEITHER, objection: 'too-long' },
    ],
  ])('marks %j', async (error, marks) => {
    const { failure } = await connect(provider, [{ error }]);
    const thrown = await failure();
    expect(thrown).toBeInstanceOf(MembraneError);
    expect(thrown).toMatchObject(marks);
  });

  describe.each(['drop', 'end', 'overload'])('a stream cut by %s is retryable', (cut) => {
    test.each([{}, { text: 'Half an' }, { calls: [{ name: 'look' }] }])('after %j', async (reply) => {
      const { failure } = await connect(provider, [{ ...reply, cut }]);
      expect(await failure()).toMatchObject(RETRYABLE);
    });
  });

  test('a server that is down is retryable', async () => {
    const { failure, mock } = await connect(provider, []);
    await mock.close();
    expect(await failure()).toMatchObject({ ...RETRYABLE, message: expect.stringContaining('ECONNREFUSED') });
  });

  test.each(['sk-secret', 'sk-secret\nmore'])(
    'the bad key %j is permanent, and nowhere in the error',
    async (apiKey) => {
      const { failure } = await connect(provider, [], {}, { apiKey });
      const error = await failure();
      expect(error).toMatchObject(PERMANENT);
      expect(inspect(error, { depth: null })).not.toContain('sk-secret');
    },
  );

  test('a rejection that quotes the prompt keeps it out of the message', async () => {
    const error = { status: 400, type: 'invalid_request_error', message: 'Bad value: my diary' };
    const { failure } = await connect(provider, [{ error }]);
    const thrown = await failure([user('my diary')]);
    expect(thrown).toMatchObject({ ...NEITHER, cause: error.message });
    expect(thrown.message).toContain('HTTP 400, invalid_request_error');
    expect(thrown.stack).not.toContain('diary');
  });
});

test('a missing key is permanent', async () => {
  vi.stubEnv('ANTHROPIC_API_KEY', undefined);
  onTestFinished(() => vi.unstubAllEnvs());
  const { failure } = await connect('anthropic v3', [], {}, { apiKey: undefined });
  expect(await failure()).toMatchObject(PERMANENT);
});
