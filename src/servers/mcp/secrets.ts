/** Shorter values, such as `1` or `Bearer`, are no secrets, and hiding them would garble the text. */
const SHORTEST = 8;

type Named = readonly [name: string, value: string];

/** What a server was given that may be a credential, to be kept out of any words of its own that the host passes on. */
export class Secrets {
  /** The longest first, since one may hold another. */
  readonly #all: Named[];

  private constructor(candidates: Named[]) {
    this.#all = candidates
      .filter(([, value]) => value.length >= SHORTEST)
      .sort(([, a], [, b]) => b.length - a.length);
  }

  static ofEnvironment(env: Record<string, string | undefined>): Secrets {
    return new Secrets(Object.entries(env).map(([name, value = '']) => [name, value]));
  }

  /** Each word of a header, and each value of the query, both as it is sent and as it is read. */
  static ofRequest(url: URL, headers: Record<string, string>): Secrets {
    return new Secrets([
      ...Object.entries(headers).flatMap(([name, value]) =>
        value.split(' ').map((word): Named => [name, word]),
      ),
      ...url.searchParams,
      ...new URLSearchParams(url.search.replace(/[%+]/g, encodeURIComponent)),
    ]);
  }

  get longest(): number {
    return this.#all[0]?.[1].length ?? 0;
  }

  /** The `last` characters of `text`, with `$name` for each secret, even one that begins before them. */
  hide(text: string, last = text.length): string {
    const cut = Math.max(0, text.length - last);
    const starts = this.#all.map(([, value]) => text.indexOf(value, cut - value.length + 1));
    const shown = text.slice(Math.min(cut, ...starts.filter((at) => at !== -1)));
    return this.#all.reduce((rest, [name, value]) => rest.replaceAll(value, () => `$${name}`), shown);
  }
}
