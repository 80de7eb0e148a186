import { termsOf } from '../core/search.js';
import type { Hit, SearchQuery } from '../core/store.js';
import { type Source, START, sliceAfter } from './documents.js';
import { countWhile } from './paging.js';

/** An inverted index of one scope. */
export class MemoryIndex {
  readonly #source: Source;
  readonly #hits: Hit[] = [];
  /** For each term, its documents' places in `#hits`, rising. */
  readonly #postings = new Map<string, number[]>();

  constructor(source: Source) {
    this.#source = source;
  }

  /** Indexes one slice. Returns whether more may follow. */
  advance(): boolean {
    const { documents, full } = sliceAfter(this.#source, this.#hits.at(-1) ?? START);
    for (const { hit, text } of documents) {
      const id = this.#hits.push(hit) - 1;
      for (const term of termsOf(text))
        if (!this.#postings.get(term)?.push(id)) this.#postings.set(term, [id]);
    }
    return full;
  }

  search({ text, from, before, limit }: SearchQuery): Hit[] {
    const [rarest = [], ...others] = [...termsOf(text)]
      .map((term) => this.#postings.get(term) ?? [])
      .sort((a, b) => a.length - b.length);
    const end = countWhile(this.#hits, (hit) => (hit.position - before.position || hit.seq - before.seq) < 0);
    const hits: Hit[] = [];
    for (let at = countWhile(rarest, (id) => id < end) - 1; hits.length < limit; at--) {
      const id = rarest[at] ?? -1;
      const hit = this.#hits[id];
      if (!hit || hit.position < from) break;
      if (others.every((ids) => ids[countWhile(ids, (other) => other < id)] === id)) hits.push(hit);
    }
    return hits;
  }
}
