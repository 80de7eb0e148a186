import { anyGlob, glob } from '../core/glob.js';
import { FROM_SELF } from '../core/tags.js';
import type { GateEvent } from './event.js';
import { compilePattern, type Match, type Policy } from './policy.js';

/** An event, with what several policies would each work out from it. */
export class Candidate {
  readonly event: GateEvent;
  #lowerText: string | undefined;
  #lowerTags: string[] | undefined;
  #channelNames: string[] | undefined;

  constructor(event: GateEvent) {
    this.event = event;
  }

  get lowerText(): string {
    this.#lowerText ??= fold(this.event.text);
    return this.#lowerText;
  }

  get lowerTags(): string[] {
    this.#lowerTags ??= lower([...this.event.tags]);
    return this.#lowerTags;
  }

  get channelNames(): string[] {
    const { serverId, channelId, channelLabel = channelId } = this.event;
    this.#channelNames ??=
      channelId === undefined ? [] : [channelId, `${serverId}:${channelId}`, fold(`#${channelLabel}`)];
    return this.#channelNames;
  }
}

type Test = (candidate: Candidate) => boolean;

const compiled = new WeakMap<Policy, Test[]>();

export function matches(policy: Policy, candidate: Candidate): boolean {
  const tests = compiled.getOrInsertComputed(policy, ({ match }) => compile(match));
  return tests.every((test) => test(candidate));
}

/** The cheap tests come first. */
function compile(match: Match): Test[] {
  const { agent, source, channel, author, authorName, tagsAny, tagsAll, tagsNone, text, pattern } = match;
  const tests: Test[] = [];
  const add = <T>(
    test: T | undefined | '',
    run: (test: T, event: GateEvent, candidate: Candidate) => boolean,
  ) => {
    if (test) tests.push((candidate) => run(test, candidate.event, candidate));
  };
  // A broad policy must not make an agent answer itself for ever, so only one that names the tag sees its messages.
  add(
    !lower([...(tagsAny ?? []), ...(tagsAll ?? [])]).includes(FROM_SELF),
    (_, { tags }) => !tags.includes(FROM_SELF),
  );
  add(agent && anyGlob(agent), (is, event) => is(event.agent));
  add(
    source && anyGlob(lower(source)),
    (is, event) => is(event.source) || is(event.serverId && fold(event.serverId)),
  );
  add(channel && anyGlob([channel].flat().flatMap(asLabelToo)), (is, _, { channelNames }) =>
    channelNames.some(is),
  );
  add(author && anyGlob(author), (is, event) => is(event.author?.id));
  add(authorName && anyGlob(lower(authorName)), (is, event) => is(event.author && fold(event.author.name)));
  add(tagsAny && anyGlob(lower(tagsAny)), (is, _, { lowerTags }) => lowerTags.some(is));
  add(tagsAll && lower(tagsAll).map(glob), (all, _, { lowerTags }) => all.every((is) => lowerTags.some(is)));
  add(tagsNone && anyGlob(lower(tagsNone)), (is, _, { lowerTags }) => !lowerTags.some(is));
  add(text && lower(text), (texts, _, { lowerText }) => texts.some((each) => lowerText.includes(each)));
  add(pattern && compilePattern(pattern), (compiledPattern, event) => compiledPattern.test(event.text));
  return tests;
}

/** An accent can be typed as part of its letter or after it. */
const fold = (text: string) => text.toLowerCase().normalize();

const lower = (texts: string | string[]) => [texts].flat().map(fold);

/** A label matches with or without its `#`, in any letter case. */
const asLabelToo = (name: string) => [name, fold(`#${name.replace(/^#/, '')}`)];
