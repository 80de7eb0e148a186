import { ircServer } from 'earshot/irc';
import { expect, it } from 'vitest';

const make = (options) => () => ircServer({ host: '127.0.0.1', nick: 'helper', ...options });

it.each([
  [{ host: 'ircs://irc.test:6697' }, 'host: expected a host name'],
  [{ port: 70_000 }, 'port:'],
  [{ nick: undefined }, 'nick:'],
  [{ nick: 'two words' }, 'nick: expected up to 30 letters'],
  [{ realName: 'a\r\nQUIT' }, 'realName: expected 1 to 300 characters on one line'],
  [{ channels: ['general'] }, 'channels[0].name: expected a name such as #general'],
  [{ channels: ['#a', '#A'] }, 'channels: a channel is named twice'],
  [{ channels: [{ name: '#a', key: 'a b' }] }, 'channels[0].key: expected one word'],
  [{ flood: { intervalMs: 60_000 } }, 'flood.intervalMs:'],
  [{ chanels: [] }, '"chanels"'],
])('refuses %j', (options, fault) => {
  expect(make(options)).toThrow(fault);
});

it('names a faulty password without showing it', () => {
  const faulty = make({ sasl: { account: 'helper', password: 'hunter2\n' } });
  expect(faulty).toThrow(/^No IRC server was made: sasl.password: expected 1 to 300 characters on one line$/);
});
