import { EventGate } from 'earshot';
import { describe, expect, test, vi } from 'vitest';

const DAY = 24 * 60 * 60_000;
const event = {
  agent: 'helper',
  serverId: 'chat',
  channelId: 'C1',
  author: { id: 'U1', name: 'ada' },
  tags: ['chat:ambient'],
  text: 'Hello',
};
const policy = (behavior, name = 'it', match = {}) => ({ name, match, behavior });

/** A gate that stands alone. `at(ms, changes)` is its verdict on the event at that time. */
function gateWith(config, hooks = {}) {
  let now = 0;
  const clock = { now: () => now };
  const gate = new EventGate({ addMessage() {}, requestInference() {}, clock, ...hooks }, config);
  const at = (ms, changes) => {
    now = ms;
    return gate.evaluate({ ...event, ...changes });
  };
  return { gate, at };
}

function memoryOf(values = new Map()) {
  return {
    values,
    all: () => values,
    set: (_, key, value) => (value === undefined ? values.delete(key) : values.set(key, value)),
  };
}

test.each([
  [['chat:from-self'], undefined, { trigger: false, policy: 'from-self' }],
  [['chat:ambient'], undefined, { trigger: false, policy: 'ambient' }],
  [['chat:addressed'], undefined, { trigger: true, policy: 'default' }],
  [['chat:addressed'], 'defer', { trigger: false, policy: 'default' }],
])('the verdict on %j with the default %s names what decided', (tags, otherwise, verdict) => {
  expect(gateWith({ default: otherwise }).at(0, { tags })).toEqual(verdict);
});

test.each(['tagsAny', 'tagsAll'])(
  "a policy that names chat:from-self in %s sees the agent's own",
  (field) => {
    const { at } = gateWith({ policies: [policy('always', 'own', { [field]: ['chat:from-self'] })] });

    expect(at(0, { tags: ['chat:from-self'] })).toEqual({ trigger: true, policy: 'own' });
  },
);

test('only a leading # of a label is optional', () => {
  const { at } = gateWith({ policies: [policy('always', 'it', { channel: 'c#' })] });

  expect(['C#', 'c'].map((channelLabel) => at(0, { channelLabel }).trigger)).toEqual([true, false]);
});

describe('counts', () => {
  const others = {
    thread: { threadId: 't1' },
    channel: { channelId: 'C2' },
    author: { author: { id: 'U2', name: 'bob' } },
    nobody: { author: undefined },
    server: { serverId: 'irc' },
  };

  test.each([
    [undefined, ['author', 'nobody']],
    ['channel', ['author', 'nobody']],
    ['author', ['thread', 'channel']],
    ['server', ['thread', 'channel', 'author', 'nobody']],
    ['all', ['thread', 'channel', 'author', 'nobody', 'server']],
  ])('by the key %s are shared with another %j', (key, shared) => {
    const shares = (other) => {
      const { at } = gateWith({ policies: [policy({ passive_sample: { every: 2, key } })] });
      at(0);
      return at(0, others[other]).trigger;
    };

    expect(Object.keys(others).filter(shares)).toEqual(shared);
  });

  test("are apart for a host's policy and an agent's of the same name", () => {
    const sample = { passive_sample: { every: 2 } };
    const { gate, at } = gateWith({ policies: [policy(sample, 'it', { text: 'tea' })] });
    gate.setOwnPolicy('helper', policy(sample));

    expect(['tea', 'jam', 'tea', 'jam'].map((text) => at(0, { text }).trigger)).toEqual([
      false,
      false,
      true,
      true,
    ]);
  });

  test.each([
    [30 * DAY - 1, true],
    [30 * DAY, false],
  ])('of a sample, after %i ms of quiet, go on: %s', (quiet, goesOn) => {
    const { at } = gateWith({ policies: [policy({ passive_sample: { every: 2 } })] });
    at(0);

    expect(at(quiet).trigger).toBe(goesOn);
  });

  test('start again when a policy keeps its name and changes its kind', () => {
    const { gate, at } = gateWith();
    gate.setOwnPolicy('helper', policy({ rate_limit: { max: 1, perMs: 1000 } }));
    at(0);
    gate.setOwnPolicy('helper', policy({ passive_sample: { every: 2 } }));
    expect([at(0).trigger, at(0).trigger]).toEqual([false, true]);
    gate.setOwnPolicy('helper', policy({ rate_limit: { max: 1, perMs: 1000 } }));

    expect(at(0)).toEqual({ trigger: true, policy: 'it' });
  });

  test('that are still running outlast the sweep of those that are not', () => {
    const { gate, at } = gateWith();
    gate.setOwnPolicy('helper', policy({ rate_limit: { max: 1, perMs: 1000 } }));
    for (let n = 0; n < 20; n++) at(n, { channelId: `C${n}` });

    expect(at(999, { channelId: 'C0' }).notBefore).toBe(1000);
  });

  test('of a rate limit take no more room as time goes on', () => {
    const memory = memoryOf();
    const { at } = gateWith({ policies: [policy({ rate_limit: { max: 2, perMs: 1000 } })] }, { memory });
    const sizes = [1000, 1001, 1002, 2001, 2002, 3002].map((ms) => {
      at(ms);
      return JSON.stringify([...memory.values]).length;
    });

    expect(new Set(sizes.slice(1)).size).toBe(1);
  });
});

test('a wake within its rate limit is not held, and those over it share the next slot', () => {
  const { at } = gateWith({ policies: [policy({ rate_limit: { max: 2, perMs: 1000 } })] });

  expect([0, 0, 0, 500, 1000].map((ms) => at(ms).notBefore)).toEqual([
    undefined,
    undefined,
    1000,
    1000,
    undefined,
  ]);
});

test('a debounce never waits longer than its longest wait', () => {
  const { at } = gateWith({ policies: [policy({ debounce: 5000, maxWait: 2000 })] });

  expect(at(100)).toMatchObject({ trigger: true, notBefore: 2100, debounce: { maxWait: 2000 } });
});

describe("an agent's own policies", () => {
  const names = (gate) => gate.describe('helper').own.map(({ name }) => name);
  const BEHAVIORS = {
    always: 'always',
    defer: 'defer',
    debounce: { debounce: 10 },
    rate_limit: { rate_limit: { max: 1, perMs: 10 } },
    passive_sample: { passive_sample: { every: 2 } },
  };

  test.each(Object.keys(BEHAVIORS))(
    'where only %s is allowed, the other behaviors are refused',
    (allowed) => {
      const { gate } = gateWith({ agentPolicies: { behaviors: [allowed] } });
      for (const [name, behavior] of Object.entries(BEHAVIORS)) {
        const set = () => gate.setOwnPolicy('helper', policy(behavior, name));
        if (name === allowed) set();
        else expect(set).toThrow(`The policy was not set: the host allows only these behaviors: ${allowed}.`);
      }

      expect(names(gate)).toEqual([allowed]);
    },
  );

  test.each([
    [{ behaviors: [] }, 'always', /behaviors: none/],
    [{ behaviors: ['always', 'defer'] }, { debounce: 1 }, /behaviors: always, defer/],
    [{ max: 0 }, 'always', /allows 0 policies/],
    [{ maxDelayMs: 99 }, { debounce: 10 }, /100 ms.* allows 99/],
    [{ maxDelayMs: 99 }, { debounce: 1, maxWait: 100 }, /100 ms/],
    [{}, { rate_limit: { max: 1, perMs: 3_600_001 } }, /3600001 ms.* allows 3600000/],
    [{}, 'sometimes', /^The policy was not set: behavior/],
  ])('with %j, %j is refused with the reason', (agentPolicies, behavior, reason) => {
    const { gate } = gateWith({ agentPolicies });

    expect(() => gate.setOwnPolicy('helper', policy(behavior))).toThrow(
      expect.objectContaining({ code: 'invalid-input', message: expect.stringMatching(reason) }),
    );
    expect(names(gate)).toEqual([]);
  });

  test('may hold a wake for exactly as long as the host allows', () => {
    const { gate } = gateWith({ agentPolicies: { maxDelayMs: 100 } });
    gate.setOwnPolicy('helper', policy({ debounce: 10 }));

    expect(names(gate)).toEqual(['it']);
  });

  test('keep their place when replaced, and go one at a time', () => {
    const { gate } = gateWith();
    for (const name of ['a', 'b', 'c', 'a', 'b']) gate.setOwnPolicy('helper', policy('always', name));
    expect(names(gate)).toEqual(['a', 'b', 'c']);

    expect(['b', 'b'].map((name) => gate.removeOwnPolicy('helper', name))).toEqual([true, false]);
    expect(names(gate)).toEqual(['a', 'c']);
  });

  test('are cut to the oldest when the host lowers its limit', () => {
    const memory = memoryOf();
    const { gate } = gateWith({}, { memory });
    for (const name of ['a', 'b']) gate.setOwnPolicy('helper', policy('always', name));

    expect(names(gateWith({ agentPolicies: { max: 1 } }, { memory }).gate)).toEqual(['a']);
  });
});

test('the status of a gate with no configuration gives the defaults', () => {
  expect(gateWith().gate.describe('helper')).toEqual({
    host: [],
    own: [],
    default: expect.stringContaining('ambient messages wait'),
    allowed: {
      max: 20,
      behaviors: ['always', 'defer', 'debounce', 'rate_limit', 'passive_sample'],
      maxDelayMs: 3_600_000,
      addressed: false,
    },
  });
  expect(gateWith({ default: 'defer' }).gate.describe('helper').default).toBe('defer');
});

test.each([
  [{ policies: [policy('always'), policy('defer')] }, 'policies[1].name: two policies are named "it"'],
  [{ policies: [policy('always', '')] }, 'policies[0].name'],
  [{ policies: [policy('always', 'n'.repeat(101))] }, 'policies[0].name'],
  [{ policies: [policy('never')] }, 'expected "always", "defer", { debounce'],
  [{ policies: [policy({ rate_limit: { max: 1001, perMs: 1 } })] }, 'behavior'],
  [{ policies: [policy('always', 'it', { text: 7 })] }, 'match.text: expected text or a list of texts'],
  [{ policies: [policy('always', 'it', { tagsAny: [] })] }, 'match.tagsAny'],
  [{ policies: [policy('always', 'it', { pattern: '(' })] }, 'expected an RE2 pattern'],
  [{ policies: [policy('always', 'it', { pattern: 'a{999}b{999}c{999}' })] }, 'the pattern is too large'],
  [{ file: '' }, 'file'],
  [{ agentPolicies: { max: -1 } }, 'agentPolicies.max'],
])('a mistake in the configuration is refused by name (%#)', (config, says) => {
  expect(() => gateWith(config)).toThrow(says);
  expect(() => gateWith(config)).toThrow(
    expect.objectContaining({ code: 'invalid-option', message: expect.stringMatching(/^The gate was not/) }),
  );
});

describe('a self-wake', () => {
  test.each([
    [1, undefined, 'in 1 second.'],
    [2, 'the oven', 'in 2 seconds. Your reason: "the oven"'],
  ])('of %i s with the reason %s says what was asked for', (seconds, reason, ending) => {
    const wakes = [];
    gateWith({}, { setSelfWake: (_, wake) => wakes.push(wake) }).gate.armSelfWake('helper', seconds, {
      reason,
    });

    expect(wakes[0].notice.slice(-ending.length)).toBe(ending);
  });

  test('takes no text for its seconds', () => {
    expect(() => gateWith().gate.armSelfWake('helper', '30')).toThrow(/got 30\. No wake was set/);
  });
});

test('a policy for a source does not match an event from no server', () => {
  const { at } = gateWith({ policies: [policy('always', 'it', { source: 'chat' })] });

  expect([at(0).trigger, at(0, { serverId: undefined }).trigger]).toEqual([true, false]);
});

test('a slot that a longer period gave out does not hold wakes once the period is short', () => {
  const { gate, at } = gateWith();
  gate.setOwnPolicy('helper', policy({ rate_limit: { max: 1, perMs: 60_000 } }));
  expect([at(0), at(0)].at(-1).notBefore).toBe(60_000);
  gate.setOwnPolicy('helper', policy({ rate_limit: { max: 1, perMs: 1000 } }));

  expect(at(5000).notBefore).toBeUndefined();
});

test('an agent at its limit can replace a policy, and cannot add one', () => {
  const { gate } = gateWith({ agentPolicies: { max: 2 } });
  for (const name of ['a', 'b', 'a']) gate.setOwnPolicy('helper', policy('always', name));

  expect(() => gate.setOwnPolicy('helper', policy('always', 'c'))).toThrow('allows 2 policies');
});

test('the counts are swept only now and then, so that a message costs the same however many there are', () => {
  const memory = memoryOf();
  const walk = vi.spyOn(memory.values, Symbol.iterator);
  const { at } = gateWith({ policies: [policy({ passive_sample: { every: 2 } })] }, { memory });
  for (let n = 0; n < 200; n++) at(0, { channelId: `C${n}` });

  expect(walk.mock.calls.length).toBeLessThan(10);
});
