import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { call, skip } from '../../harness.js';
import { onIrc, person, relay } from './harness.js';
import { describeWithNgircd, startNgircd } from './ngircd.js';

describeWithNgircd('IRC on a real server', () => {
  let ngircd: Awaited<ReturnType<typeof startNgircd>>;
  let port: number;
  beforeAll(async () => {
    ngircd = await startNgircd();
    ({ port } = ngircd);
  });
  afterAll(() => ngircd?.stop());

  describe('channels', () => {
    it('answers a message sent during a tool call with no extra turn', async () => {
      const [ada, bob] = await Promise.all([person(port, 'ada'), person(port, 'bob')]);
      const w = await onIrc(port, [call('work'), 'Both are green.']);
      await ada.say('#general', 'helper: is build 41 green?');
      await w.work.reached;
      await bob.say('#general', 'helper: and 42?');
      await w.stored.find(({ author }) => author.name === 'bob');
      w.work.release();
      await w.idle();

      expect(w.requests[1].addedText).toContain('and 42?');
      expect(w.outcomes()).toEqual(['spoke']);
      expect(w.drops()).toEqual(['answered']);
      for (const each of [ada, bob]) expect(await each.heard()).toEqual(['#general :Both are green.']);
    });

    it('wakes for its nick alone, and hears the rest at its next turn', async () => {
      const [ada, bot] = await Promise.all([person(port, 'ada'), person(port, 'ci')]);
      const w = await onIrc(port, ['Hello.'], { irc: { bots: ['CI'] } });
      await bot.say('#general', 'build \x0303green\x03');
      await ada.send(
        'PRIVMSG #general :helpers, helper_, #helper and http://wiki.test/helper',
        'NOTICE #general :helper: a notice',
        'PRIVMSG helper :\x01VERSION\x01',
        'NOTICE helper :a private notice from a stranger',
        'PRIVMSG #general :\x01ACTION yawns\x01',
      );
      await w.after('yawns');
      expect(w.requests).toEqual([]);

      await ada.say('#general', '\x01ACTION pokes \x02HELPER\x02\x01');
      await w.after('pokes');
      expect(w.stored.all.map(({ content, tags }) => [content, tags.join(' ')])).toEqual([
        ['build green', 'chat:ambient chat:from-bot'],
        ['helpers, helper_, #helper and http://wiki.test/helper', 'chat:ambient chat:from-human'],
        ['helper: a notice', 'chat:ambient chat:from-bot irc:notice'],
        ['* ada yawns', 'chat:ambient chat:from-human irc:action'],
        ['* ada pokes HELPER', 'chat:mention chat:from-human irc:action'],
      ]);
      expect(w.requests[0].text).toContain('a notice');
      expect(await ada.heard()).toEqual(['#general :Hello.']);
      expect(ada.lines.all.join('\n')).not.toContain('VERSION');
    });

    it('joins with a key, in any letter case, and keeps that channel private', async () => {
      const ada = await person(port, 'ada', { channels: ['#StAfF'] });
      await ada.send('MODE #staff +k sesame');
      const w = await onIrc(port, ['Here.'], { irc: { channels: [{ name: '#Staff', key: 'sesame' }] } });
      await ada.say('#STAFF', 'helper?');
      await w.after('helper?');
      expect(await ada.heard()).toEqual(['#StAfF :Here.']);
      expect(w.framework.channels.list()).toMatchObject([{ id: '#staff', privacy: 'private' }]);
    });

    it('reports a channel that keeps it out, without the key, and joins once it may', async () => {
      const ada = await person(port, 'ada');
      await ada.send('MODE #general +k sesame');
      const w = await onIrc(port, [], { irc: { channels: [{ name: '#general', key: 'hunter2' }] } });
      expect(w.reports.all).toEqual([expect.stringMatching(/not in #general: .*\+k.* again in 1 s/)]);
      expect(w.reports.all[0]).not.toContain('hunter2');
      await ada.send('MODE #general -k *');
      await w.clock.advance(1000);
      expect(await w.post('In.')).toEqual({ delivered: true });
    });

    it('comes back after a kick, later each time, and posts what had to wait', async () => {
      const ada = await person(port, 'ada');
      const w = await onIrc(port, [call('work'), 'Sorry.']);
      await ada.say('#general', 'helper: hello');
      await w.work.reached;
      await ada.send('KICK #general helper :out');
      await w.reports.find(/"ada" kicked it with "out". It tries again in 1 s/);
      w.work.release();
      await w.idle();
      expect(await ada.heard()).toEqual([]);
      await w.clock.advance(1000);
      await w.idle();
      expect(await ada.heard()).toEqual(['#general :Sorry.']);
      await ada.send('KICK #general helper :again');
      expect(await w.reports.find(/"again"/)).toContain('in 2 s');
    });

    it('takes the same words after a restart for a new message', async () => {
      const ada = await person(port, 'ada');
      const w = await onIrc(port, ['One.', 'Two.']);
      await ada.say('#general', 'helper: count');
      await w.after('count');
      await w.restart();
      await ada.say('#general', 'helper: count');
      await w.stored.find(() => true, 2);
      await w.idle();
      expect(await ada.heard()).toEqual(['#general :One.', '#general :Two.']);
    });
  });

  describe('private messages', () => {
    it('keeps them out of the channels, and follows a change of nick', async () => {
      const [ada, bob] = await Promise.all([person(port, 'ada'), person(port, 'bob')]);
      const w = await onIrc(port, ['Noted.', 'Hello.', 'Still you.']);
      await ada.say('helper', 'my pin is 1234');
      await w.after('1234');
      await bob.say('#general', 'helper: hello');
      await w.after('hello');
      await ada.send('NICK ada_away', 'NOTICE helper :back soon', 'PRIVMSG helper :who am I?');
      await w.after('who am I?');

      expect(w.requests.map(({ text }) => text.includes('1234'))).toEqual([true, false, true]);
      expect(w.stored.all[2].tags).toEqual(['chat:private', 'chat:ambient', 'chat:from-bot', 'irc:notice']);
      expect(await ada.heard()).toEqual(['ada :Noted.', '#general :Hello.', 'ada_away :Still you.']);
      expect(await bob.heard()).toEqual(['#general :Hello.']);
    });

    it('reaches a person from a timer after a restart', async () => {
      const ada = await person(port, 'ada', { channels: [] });
      const w = await onIrc(port, [skip({ wake_in_seconds: 30 }), 'Tea is ready.']);
      await ada.say('helper', 'remind me');
      await w.after('remind me');
      await w.restart({ downMs: 60_000 });
      await w.settle();
      await w.idle();
      expect(await ada.heard()).toEqual(['ada :Tea is ready.']);
    });

    it('tells the next holder of a nick nothing of the last', async () => {
      const ada = await person(port, 'ada', { channels: [] });
      const w = await onIrc(port, ['Noted.', 'Who are you?']);
      await ada.say('helper', 'my pin is 1234');
      const { channelId } = await w.after('1234');
      await ada.quit();
      expect(await w.post('1234', channelId)).toEqual({
        delivered: false,
        reason: expect.stringContaining('no such nick'),
      });

      const other = await person(port, 'ada', { channels: [], username: 'bob' });
      expect((await w.post('1234', channelId)).reason).toContain('somebody else');
      await other.say('helper', 'what is my pin?');
      await w.after('what is');
      expect(w.requests[1].text).not.toContain('1234');
      expect(await other.heard()).toEqual(['ada :Who are you?']);
    });

    it('stops in the middle of a post when its reader gives up the nick', async () => {
      const ada = await person(port, 'ada');
      const w = await onIrc(port, [skip()], { irc: { flood: { burst: 6 } } });
      await ada.say('helper', 'hello');
      const { channelId } = await w.after('hello');
      const posting = w.post('one\ntwo\nthree', channelId).catch(({ message }) => message);
      await ada.lines.find(/:one$/);
      await ada.send('NICK ada_away', 'PRIVMSG #general :renamed');
      await w.stored.find(({ content }) => content === 'renamed');
      const other = await person(port, 'ada', { username: 'bob' });
      await w.clock.advance(3000);
      expect(await posting).toBe('ada left that nick, after 1 of 3 lines had gone out');
      expect(await other.heard()).toEqual([]);
    });
  });

  describe('posts', () => {
    it('keeps what the model writes as text', async () => {
      const ada = await person(port, 'ada');
      const wire = await relay(port);
      const text = 'a\r\nQUIT\rPART #general\n\n\x01ACTION b\x01\u2028\x02c\0\x1b\x0304,05d\n:e';
      const w = await onIrc(wire.port, [text]);
      await ada.say('#general', 'helper: go');
      await w.after('go');
      expect(await ada.heard()).toEqual(
        ['a', 'QUIT', 'PART #general', 'ACTION b', 'cd', ':e'].map((line) => `#general :${line}`),
      );

      const written = wire.lines.all.length;
      const results = await Promise.all([
        ...['ada', '#general,ada', '#general :x\r\nQUIT'].map((channelId) => w.post('x', channelId)),
        w.post('x', '#general', { threadId: '\r\nQUIT' }),
        w.post('\x01\0'),
      ]);
      expect(results).toEqual(results.map(() => ({ delivered: false, reason: expect.any(String) })));
      expect(wire.lines.all).toHaveLength(written);
    });

    it('gets long text in any script through whole', async () => {
      const channel = `#${'c'.repeat(49)}`;
      const ada = await person(port, 'ada', { channels: [channel] });
      const text = `${'語'.repeat(300)}${'👩‍👩‍👧'.repeat(40)} ${'naïve '.repeat(100)}end`;
      const w = await onIrc(port, [], { irc: { channels: [channel], username: 'u'.repeat(18) } });
      expect(await w.post(text, channel)).toEqual({ delivered: true });
      const lines = (await ada.heard()).map((line) => line.slice(channel.length + 2));
      expect(lines.join('').replaceAll(' ', '')).toBe(text.replaceAll(' ', ''));
      for (const line of lines) expect(line).toMatch(/^語*(👩‍👩‍👧)*( ?naïve)*( ?end)?$/u);
    });

    it('sends a burst and then a line a second, and puts off a post that would run out of time', async () => {
      const ada = await person(port, 'ada');
      const w = await onIrc(port, [], { irc: { flood: {} } });
      await w.clock.advance(5000);
      const items = Array.from({ length: 24 }, (_, index) => `item${index}`);
      const [first, second, third] = [items.join('\n'), 'a\nb\nc\nd', 'late'].map((text) => w.post(text));
      await ada.lines.find(/item9$/);
      expect(await ada.heard()).toHaveLength(5);
      await w.clock.advance(1000);
      await ada.lines.find(/item11$/);
      expect(await ada.heard()).toHaveLength(6);
      await w.clock.advance(7000);
      expect(await first).toEqual({ delivered: true });
      await w.clock.advance(5000);
      expect(await second).toEqual({ delivered: true });
      expect(await third).toMatchObject({ delivered: false, retryAfterMs: expect.any(Number) });
      expect((await ada.heard()).join(' ').match(/item\d+|late/g)).toEqual(items);
    });

    it('holds a post that a moderated channel refuses as a draft', async () => {
      const ada = await person(port, 'ada');
      await ada.send('MODE #general +m');
      const w = await onIrc(port, ['One.\nTwo.', skip()]);
      await ada.say('#general', 'helper: speak');
      await w.after('speak');
      expect(w.events('publish:settled')).toMatchObject([
        { outcome: 'refused', reason: expect.stringContaining('Cannot send to channel') },
      ]);
      expect(w.events('draft:held')).toMatchObject([{ text: 'One.\nTwo.' }]);
    });

    it('calls a post unknown if the connection ends before the server has confirmed it', async () => {
      const ada = await person(port, 'ada');
      const wire = await relay(port);
      const w = await onIrc(wire.port, ['Once.', skip()]);
      wire.drops = (line) => line.startsWith('PING');
      await ada.say('#general', 'helper: speak');
      await ada.lines.find(/Once/);
      wire.cut();
      await w.idle();
      expect(w.events('publish:settled')).toMatchObject([{ outcome: 'unknown' }]);
    });
  });

  describe('the connection', () => {
    it('comes back after any outage, waiting longer each time, and delivers a post that waited', async () => {
      const ada = await person(port, 'ada');
      const wire = await relay(port);
      const w = await onIrc(wire.port);
      wire.down = true;
      wire.cut();
      await w.reports.find(/no connection/);
      const early = w.post('Too early.');
      for (const [index, seconds] of [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300].entries()) {
        expect(await w.reports.find(/no connection/, index + 1)).toContain(`again in ${seconds} s`);
        await w.clock.advance(seconds * 1000);
      }
      expect(await early).toMatchObject({ delivered: false, retryAfterMs: 5000 });

      await w.reports.find(/no connection/, 12);
      wire.down = false;
      await w.clock.advance(299_000);
      const posting = w.post('Back.');
      await w.clock.advance(1000);
      expect(await posting).toEqual({ delivered: true });
      expect(await ada.heard()).toEqual(['#general :Back.']);
    });

    it('gives up a connection that has gone silent', async () => {
      const wire = await relay(port);
      const w = await onIrc(wire.port);
      wire.drops = () => true;
      await w.clock.advance(120_000);
      expect(w.reports.all).toEqual([expect.stringContaining('did not answer within 60 s')]);
    });

    it('goes by another nick while its own is in use', async () => {
      const ada = await person(port, 'ada');
      const holder = await person(port, 'helper');
      const w = await onIrc(port, ['Yes.']);
      await ada.send('PRIVMSG #general :helper: not you', 'PRIVMSG #general :helper1: you');
      await w.after('helper1: you');
      expect(w.stored.all.map(({ tags }) => tags[0])).toEqual(['chat:ambient', 'chat:mention']);
      await holder.quit();
      await w.clock.advance(1000);
      await ada.lines.find(/^:helper1!\S+ NICK :helper$/);
    });

    it('refuses a certificate that it cannot verify, unless told not to', async () => {
      const strict = await onIrc(ngircd.tlsPort, [], { irc: { tls: undefined } });
      expect(strict.reports.all).toEqual([expect.stringMatching(/self.signed certificate/)]);
      const lax = await onIrc(ngircd.tlsPort, [], { irc: { tls: 'unverified' } });
      expect(await lax.post('Hello.')).toEqual({ delivered: true });
    });

    it("sends the server's password, and never shows one", async () => {
      const locked = await startNgircd({ password: 'open sesame' });
      onTestFinished(locked.stop);
      const wrong = await onIrc(locked.port, [], { irc: { password: 'hunter2' }, deaf: ['error'] });
      expect(JSON.stringify(wrong.logs)).toMatch(/bad password/i);
      expect(JSON.stringify(wrong.logs)).not.toContain('hunter2');
      const right = await onIrc(locked.port, [], { irc: { password: 'open sesame' } });
      expect(await right.post('Hello.')).toEqual({ delivered: true });
    });

    it('does not stay on a server that cannot log it in', async () => {
      const w = await onIrc(port, [], { irc: { sasl: { account: 'helper', password: 'hunter2' } } });
      expect(w.reports.all).toEqual([expect.stringContaining('SASL')]);
    });

    it('leaves at a stop, with no timer behind', async () => {
      const ada = await person(port, 'ada');
      const w = await onIrc(port, [], { irc: { flood: { burst: 4 } } });
      const posts = Promise.allSettled([w.post('a\nb'), w.post('c')]);
      await ada.lines.find(/:a$/);
      await w.framework.stop();
      await ada.lines.find(/^:helper\S+ QUIT/);
      expect(await posts).toMatchObject([{ status: 'rejected' }, { value: { retryAfterMs: 1000 } }]);
      expect(w.clock.pending).toBe(0);
    });
  });
});
