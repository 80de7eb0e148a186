import { useEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from '../../../core/errors.js';
import { get } from './api.js';

interface Props {
  agent: string;
  conversation: string;
  id: string;
  close(): void;
}

export function Explain({ agent, conversation, id, close }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [text, setText] = useState('');
  useEffect(() => {
    dialog.current?.showModal();
    get('explain', { agent, conversation, id })
      .then((response) => response.text())
      .catch(messageOf)
      .then(setText);
  }, [agent, conversation, id]);
  return (
    <dialog ref={dialog} class="card" onClose={close}>
      <p class="text">{text}</p>
    </dialog>
  );
}
