import { describe, expect, it } from 'vitest';
import { skip } from '../../harness.js';
import { lineServer, onIrc } from './harness.js';

const PASSWORD = 'correct horse';
const base64 = (text) => Buffer.from(text).toString('base64');

/** What ngircd lacks, after the IRCv3 specifications: SASL, tags and accounts. `accounts` maps nicks to them. */
function services(accounts = {}) {
  return lineServer((socket) => (line) => {
    const [command, first] = line.split(' ');
    const login = first === base64(`helper\0helper\0${PASSWORD}`) ? '903 helper :Done' : '904 helper :Failed';
    const replies = {
      'CAP LS': ['CAP * LS :sasl=PLAIN account-tag message-tags batch'],
      'CAP REQ': [`CAP * ACK ${line.slice('CAP REQ '.length)}`],
      'CAP END': ['001 helper :Welcome', '005 helper CASEMAPPING=rfc1459 :are supported'],
      'AUTHENTICATE PLAIN': ['AUTHENTICATE +'],
      AUTHENTICATE: [login],
      PING: [`PONG irc.test :${first}`],
      JOIN: [`:helper!e@h JOIN ${first}`],
      WHOIS: [
        `311 helper ${first} u h * :Name`,
        ...(accounts[first] ? [`330 helper ${first} ${accounts[first]} :is logged in as`] : []),
      ],
    };
    for (const reply of replies[`${command} ${first}`] ?? replies[command] ?? [])
      socket.write(`${reply}\r\n`);
  });
}

describe('IRC on a scripted server with accounts', () => {
  it('logs in with SASL', async () => {
    const server = await services();
    const w = await onIrc(server.port, [], { irc: { sasl: { account: 'helper', password: PASSWORD } } });
    expect(w.reports.all).toEqual([]);
    expect(await w.post('Hello.')).toEqual({ delivered: true });
  });

  it('joins nothing after a failed login, and logs no password', async () => {
    const server = await services();
    const irc = { sasl: { account: 'helper', password: 'hunter2' } };
    const w = await onIrc(server.port, [], { irc, deaf: ['error'] });
    const logs = JSON.stringify(w.logs);
    expect(logs).toContain('the SASL login failed');
    for (const secret of ['hunter2', base64('helper\0helper\0hunter2')]) expect(logs).not.toContain(secret);
    expect(server.lines.all.join('\n')).not.toContain('JOIN');
  });

  it("does not offer the server's password to SASL", async () => {
    const server = await services();
    await onIrc(server.port, [], { irc: { password: 'hunter2' } });
    expect(server.lines.all.filter((line) => /^(PASS|AUTHENTICATE)/.test(line))).toEqual(['PASS hunter2']);
  });

  it('knows a person by their account, under any nick and from any address', async () => {
    const accounts = { ada: 'Ada', phone: 'Ada' };
    const server = await services(accounts);
    const w = await onIrc(server.port, ['Noted.', 'Still you.', skip()]);
    server.send('@account=Ada :ada!u@h PRIVMSG helper :my pin is 1234');
    await w.after('1234');
    server.send('@account=Ada :phone!other@elsewhere PRIVMSG helper :me again');
    await w.after('me again');
    server.send(':phone!other@elsewhere PRIVMSG helper :logged out');
    await w.after('logged out');
    expect(w.requests.map(({ text }) => text.includes('1234'))).toEqual([true, true, false]);

    accounts.phone = 'Bob';
    expect((await w.post('1234', 'account:ada')).reason).toContain('somebody else');
    expect(server.lines.all.filter((line) => line.startsWith('PRIVMSG'))).toEqual([
      'PRIVMSG ada :Noted.',
      'PRIVMSG phone :Still you.',
    ]);
  });

  it("uses the server's ids, case mapping and bot tag, and passes over what is not for the whole channel now", async () => {
    const server = await services();
    const w = await onIrc(server.port, [], { irc: { channels: ['#a[1]'] } });
    for (const line of [
      ':ada!u@h PRIVMSG',
      ':irc.test NOTICE #a[1] :from the server',
      ':ada!u@h PRIVMSG @#a[1] :for operators',
      '@batch=1 :ada!u@h PRIVMSG #a[1] :helper: from last week',
      '@msgid=m1;bot :ci!u@h PRIVMSG #A{1} :green',
    ]) {
      server.send(line);
    }
    await w.after('green');
    expect(w.stored.all).toMatchObject([
      { channelId: '#a[1]', messageId: 'm1', tags: ['chat:ambient', 'chat:from-bot'] },
    ]);
  });

  it('keeps the latest thousand people within reach', async () => {
    const server = await services();
    const w = await onIrc(server.port, [], {
      irc: { channels: [] },
      gate: { policies: [], default: 'defer' },
    });
    server.send(
      Array.from({ length: 1001 }, (_, n) => `:p${n}!u@h PRIVMSG helper :number ${n}`).join('\r\n'),
    );
    await w.after('number 1000');
    await w.restart();
    expect(w.framework.channels.list()).toHaveLength(1000);
    expect((await w.post('Hello.', 'p0!u@h')).reason).toContain('no channel');
    expect(await w.post('Hello.', 'p1!u@h')).toEqual({ delivered: true });
  });
});
