import type { Conversation } from '../agent/conversation.js';
import { textBlock, textOf } from '../core/blocks.js';
import { PINNED } from './render.js';
import type { ContextWindow } from './window.js';

/** Adds the host's pinned notes as a row when they change. The window keeps that row through every move. */
export function showPins({ pins }: Conversation, window: ContextWindow, turn: string): void {
  const shown = window.contexts.get(PINNED);
  if (pins.size === 0 && !shown) return;
  const text = [...pins.values()].join('\n');
  if (text === textOf(shown?.content ?? [])) return;
  window.append({ kind: 'context', source: PINNED, content: text ? [textBlock(text)] : [] }, turn);
}
