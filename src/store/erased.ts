import type { Row } from '../core/records.js';

/** What stays of an erased write's row, so that no position moves. */
export function erasedRow({ position, turn, at, joins }: Row): Row {
  const row: Row = { kind: 'notice', text: '[erased] A message was here.', position, turn, at };
  return joins ? { ...row, joins } : row;
}
