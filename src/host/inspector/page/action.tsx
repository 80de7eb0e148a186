import { createContext } from 'preact';
import { useContext, useState } from 'preact/hooks';
import { messageOf } from '../../../core/errors.js';

export interface Outcome {
  text: string;
  failed?: boolean;
}

export const Report = createContext<(outcome: Outcome) => void>(() => {});

interface Props {
  label: string;
  primary?: boolean;
  run(): Promise<Outcome>;
}

/** A button that changes something, once at a time, and reports what came of it. */
export function Action({ label, primary, run }: Props) {
  const report = useContext(Report);
  const [busy, setBusy] = useState(false);
  async function onClick({ detail: clicks }: MouseEvent) {
    // By the second click of a double click, the next card's button may have moved under the pointer.
    if (busy || clicks > 1) return;
    setBusy(true);
    report(await run().catch((error) => ({ text: messageOf(error), failed: true })));
    setBusy(false);
  }
  // A button that is really disabled would lose the keyboard's focus.
  return (
    <button type="button" class={primary ? 'primary' : undefined} aria-disabled={busy} onClick={onClick}>
      {label}
    </button>
  );
}
