import { tool } from 'earshot';
import { checkRequest } from 'earshot/testing';
import type { Word } from './log.js';
import { PLACES } from './plan.js';
import { injected, never, type Stage } from './stage.js';

/** A runtime that asks this often is going round in circles. */
const MOST_REQUESTS = 300;

const PLAIN = { after: {}, reply: { kind: 'say' } };

const show = ({ role, content }) => ({
  role,
  blocks: content.map((block) => (block.type === 'text' ? block.text : JSON.stringify(block))),
});

/** Plays a plan's replies, and notes where it meant each of its words to go. */
export class Model {
  /** The newest draft of each conversation. */
  readonly drafts = new Map();
  readonly #stage: Stage;
  readonly #replies;
  readonly #heads = new WeakMap();
  #requests = 0;
  #calls = 0;

  constructor(stage: Stage, replies) {
    this.#stage = stage;
    this.#replies = [...replies];
  }

  /** From now on it only answers. */
  behave(): void {
    this.#replies.length = 0;
  }

  workTool(life) {
    return tool({
      name: 'work',
      description: 'Takes a while.',
      run: async ({ token, lasts }) => {
        if (!life.alive) throw injected('the process is dead');
        this.#stage.record({ is: 'worked', token });
        await this.#stage.wait(lasts);
        return 'worked';
      },
    });
  }

  async *stream({ agent, conversation, system, tools, messages }, life) {
    const stage = this.#stage;
    const chat = `${agent} ${conversation}`;
    if (!life.alive) await never();
    if (++this.#requests > MOST_REQUESTS) {
      stage.record({ is: 'restless', what: `there were over ${MOST_REQUESTS} requests` });
      await never();
    }
    const known = this.#heads.has(tools);
    if (!known) this.#heads.set(tools, JSON.stringify(tools));
    const request = stage.record({
      is: 'request',
      chat,
      head: system + this.#heads.get(tools),
      messages: messages.map(show),
      problems: checkRequest({ system, messages, tools: known ? [] : tools }),
    });

    const { after, reply } = this.#replies.shift() ?? PLAIN;
    const words: Word[] = [];
    const word = (to, by: Word['by'] = 'prose') => {
      const token = stage.token(by === 'schedule' || by === 'self-wake' ? 't' : 'w');
      words.push({ token, to: to.startsWith('#') ? 'nowhere' : to, by });
      return token;
    };
    yield { type: 'reasoning', text: word('nowhere') };
    const {
      text,
      calls = [],
      reason = calls.length > 0 ? 'tool-calls' : 'stop',
    } = this.#compose(reply, chat, word, words);
    if (text) yield { type: 'text', text };
    await stage.wait(after);
    if (!life.alive) await never();
    const finished = reply.kind !== 'fail';
    stage.record({ is: 'response', chat, request, kind: reply.how ?? reply.kind, finished, words });
    for (const [name, input] of calls) yield { type: 'tool-call', id: `call_${++this.#calls}`, name, input };
    if (finished) yield { type: 'finish', reason };
    else if (reply.how === 'stall') await never();
    else if (reply.how === 'too-long') throw injected('the request is too long', { objection: 'too-long' });
    else if (reply.how !== 'no-finish') throw injected('the model failed', { [reply.how]: true });
  }

  #compose({ kind, target, place, seconds, prose, lasts, background, sleeps }, chat, word, words) {
    const calling = (name, input, ...more) => ({
      calls: [[name, input], ...more],
      text: prose && word('locus'),
    });
    switch (kind) {
      case 'say':
        return { text: word('locus') };
      case 'say-more':
        return { text: `${word('locus')} ${word('locus')} ${word('locus')}` };
      case 'publish-and-work':
        return calling('channel_publish', { channelId: target, content: word(target, 'tool') }, [
          'work',
          { token: word('nowhere', 'tool'), lasts },
        ]);
      case 'say-to':
        return { text: `${word('locus')}\n>>>${target} ${word(target)}` };
      case 'skip': {
        const input = seconds ? { wake_in_seconds: seconds, reason: word('locus', 'self-wake') } : {};
        return { text: word('nowhere'), calls: [['skip_reply', input]] };
      }
      case 'work':
        return calling('work', { token: word('nowhere', 'tool'), lasts });
      case 'publish':
        return calling('channel_publish', { channelId: target, content: word(target, 'tool') });
      case 'send': {
        const to = place.startsWith('chat:') ? place.split('/')[0] : PLACES[0];
        return calling('send_message', { to: to.slice('chat:'.length), text: word(to, 'tool') });
      }
      case 'resend': {
        const { draft = 'd0', text = '', reason } = this.drafts.get(chat) ?? {};
        for (const token of text.match(/<w\d+>/g) ?? [])
          words.push({ token, to: place, by: 'resend', knowingly: reason === 'unknown' });
        return calling('drafts', { action: 'resend', id: draft, channelId: place });
      }
      case 'schedule': {
        const message = word('locus', 'schedule');
        return calling('schedule', {
          action: 'set',
          name: message.slice(1, -1),
          message,
          in_seconds: seconds,
        });
      }
      case 'sleep':
        return calling('sleep', { seconds, announcement: word('locus', 'tool') });
      case 'mute':
        return calling('tune_out', { channelId: place, seconds });
      case 'script': {
        const input = JSON.stringify({ channelId: place, content: word(place, 'script') });
        const code = `${sleeps ? `await sleep(${sleeps}); ` : ''}await tools.channel_publish(${input});`;
        return calling('code_execution', { action: 'run', code, background });
      }
      case 'cut':
        return { text: word('nowhere'), reason: 'length' };
      case 'refuse':
        return { text: word('nowhere'), reason: 'refusal' };
      default:
        return { text: word('nowhere') };
    }
  }
}
