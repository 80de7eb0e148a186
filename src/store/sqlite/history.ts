import type { Row, Write } from '../../core/records.js';
import type { UnreadWrite, WritesQuery } from '../../core/store.js';
import { pageOf } from '../paging.js';
import { LAST_POSITION, type Run, type Statements } from './statements.js';

const NO_END = Number.MAX_SAFE_INTEGER;

/** Reads rows and writes lazily, so that no body is loaded past the point where its reader stops. */
export class History {
  readonly #sql: Statements;

  constructor(sql: Statements) {
    this.#sql = sql;
  }

  *rows(scope: number, from: number, to: number): Iterable<Row> {
    // A position outside these bounds would reach into the rows of another scope.
    const first = Math.max(Math.ceil(from), 1);
    const last = Math.min(to, LAST_POSITION);
    if (!(first <= last)) return;
    for (const [json, write] of this.#sql.rows.iterate(scope, first, scope, last)) {
      const row = JSON.parse(json);
      if (write !== null) row.write = JSON.parse(write);
      yield row;
    }
  }

  write(seq: number): Write | undefined {
    const json = this.#sql.body.get(seq);
    return json ? JSON.parse(json) : undefined;
  }

  *writes(scope: number, { at, order, past, limit }: WritesQuery): Iterable<UnreadWrite> {
    const candidates = [...this.#runs(scope, at)].flatMap((run) => {
      if (past !== undefined && order === 'oldest') run.above = Math.max(run.above, past);
      if (past !== undefined && order === 'newest') run.through = Math.min(run.through, past - 1);
      return this.#sql[order].all({ ...run, scope, limit }).map((seq) => ({ seq }));
    });
    for (const { seq } of pageOf(candidates, { order, limit })) {
      const write = this.write(seq);
      if (write) yield { seq, write };
    }
  }

  *#runs(scope: number, at: WritesQuery['at']): Iterable<Run> {
    const { leftOutAt, nextLane } = this.#sql;
    if (at !== 'unread') {
      for (const [lane, above, through] of leftOutAt.all(scope, at))
        yield { lane, backlog: 1, above, through };
      return;
    }
    for (let next = nextLane.get({ scope, lane: '' }); next; next = nextLane.get({ scope, lane: next[0] })) {
      const [lane, cursor] = next;
      yield { lane, backlog: 0, above: 0, through: NO_END };
      yield { lane, backlog: 1, above: cursor, through: NO_END };
    }
  }
}
