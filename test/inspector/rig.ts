import { tool } from 'earshot';
import { startInspector } from 'earshot/inspector';
import { onTestFinished } from 'vitest';
import { world } from '../harness.js';

export const refund = tool({
  name: 'refund',
  description: 'Pays money back.',
  needsApproval: true,
  run: () => 'paid',
});

/** A world with an inspector, whose `origin` and `token` are those of its address. */
export async function inspected(script = [], options = {}) {
  const w = await world(script, { tools: [refund], ...options });
  const inspector = await startInspector(w.framework);
  onTestFinished(() => inspector.close());
  const { origin, hash } = new URL(inspector.url);
  return Object.assign(w, { inspector, origin, token: hash.replace('#token=', '') });
}
