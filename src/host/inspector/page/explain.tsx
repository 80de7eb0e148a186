import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from '../../../core/errors.js';
import type { Explanation } from '../../../operator/explanation.js';
import type { Snapshot } from '../protocol.js';
import { get } from './api.js';
import { localTimes } from './format.js';

interface Props {
  snapshot: Snapshot;
  id: string;
  close(): void;
}

/** Why a message was answered or was not. It is asked again with each snapshot. */
export function Explain({ snapshot, id, close }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [explanation, setExplanation] = useState<Pick<Explanation, 'summary' | 'versions'>>();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  useEffect(() => {
    const { agent, key: conversation } = snapshot.status;
    const outdated = new AbortController();
    get('explain', { agent, conversation, id }, outdated.signal)
      .then((response) => response.json())
      .catch((error) => ({ summary: messageOf(error), versions: [] }))
      .then((result) => outdated.signal.aborted || setExplanation(result));
    return () => outdated.abort();
  }, [snapshot, id]);

  const [outcome, ...steps] = localTimes(explanation?.summary ?? 'Reading…').split('\n');
  return (
    <dialog ref={dialog} class="card" aria-labelledby="outcome" onClose={close}>
      <p class="spread">
        <span id="outcome">{outcome}</span>
        <button type="button" onClick={() => dialog.current?.close()}>
          Close
        </button>
      </p>
      {explanation?.versions.map(({ id, text }) => (
        <blockquote key={id} class="text">
          {text}
        </blockquote>
      ))}
      <ol>
        {steps.map((step, index) => (
          <li key={index} class="text">
            {step}
          </li>
        ))}
      </ol>
    </dialog>
  );
}
