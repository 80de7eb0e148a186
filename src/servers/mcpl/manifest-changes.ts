import type { Clock } from '../../core/clock.js';
import { pause } from '../mcp/pause.js';
import { type Impact, impactsOf } from './grant.js';
import { readManifest } from './manifest.js';
import type { Session } from './session.js';

const FETCH_GAP_MS = 1000;

/** Fetches the manifest when its server says that it changed: once a second at most, however often that is said. */
export function followManifest(session: Session, clock: Clock, onChange: (impacts: Impact[]) => void): void {
  const { rpc } = session;
  let stale = false;
  let following = false;

  async function fetch(): Promise<void> {
    const answer = await rpc.request('mcpl/manifest', {});
    const before = session.offered;
    const manifest = readManifest(answer, before?.manifest.advertised.has('tools') ?? false);
    if (!before || !manifest) throw new Error('what it sent is no manifest, so the earlier one stands');
    // A version is fixed for a connection, or a server could shed the rules that it began under.
    const negotiated = session.negotiate({ manifest: { ...manifest, legacy: before.manifest.legacy } });
    const impacts = impactsOf(before, session.offered ?? before);
    await negotiated.finally(() => impacts.length > 0 && onChange(impacts));
  }

  async function follow(): Promise<void> {
    following = true;
    while (stale && !rpc.ended.reason) {
      stale = false;
      await fetch().catch((cause) => session.warn('its change of manifest was not completed', cause));
      await pause(clock, FETCH_GAP_MS, rpc.ended);
    }
    following = false;
  }

  session.on('mcpl/manifestChanged', () => {
    stale = true;
    if (!following) void follow();
  });
}
