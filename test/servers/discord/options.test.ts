import { discordServer } from 'earshot/discord';
import { expect, test } from 'vitest';

// These servers are never started.
const make = (options) =>
  discordServer({
    token: 'a.b.c',
    apiBase: 'http://127.0.0.1/api',
    cdnBase: 'http://127.0.0.1/cdn',
    ...options,
  });

test.each([
  [{ token: undefined }, /token: expected the token/],
  [{ guilds: [123] }, /guilds\[0]: expected a Discord id, as a string/],
  [{ channels: ['#general'] }, /channels\[0]: expected a Discord id/],
  [{ directMessages: 'yes' }, /directMessages: expected true, false or a list/],
  [{ pings: ['here'] }, /pings\[0]/],
  [{ catchUp: { messages: -1 } }, /catchUp.messages/],
  [{ apiBase: 'localhost' }, /apiBase: expected an http/],
  [{ channel: '1' }, /"channel"/],
])('refuses %j', (options, message) => {
  expect(() => make(options)).toThrow(message);
});

test('does not repeat a malformed token', () => {
  expect(() => make({ token: 's3cret\ns3cret' })).toThrow(/^(?!.*s3cret).*token/s);
});

test('takes a token as it is pasted, and can leave out the send tools', () => {
  expect(make({ token: '\uFEFFBot a.b.c\r\n' }).tools).toHaveLength(5);
  expect(make({ sendTools: false }).tools).toEqual([]);
});
