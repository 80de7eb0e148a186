// A second process: opens the store in a folder, commits, reports how that went, and stays until it is killed.
import { sqliteStore } from '../../src/store/sqlite/index.js';

const [folder, mode] = process.argv.slice(2);

if (mode === 'unprivileged' && process.getuid() === 0) {
  // Root may write anywhere. The driver is loaded first, since this user may not be able to read it.
  const warm = sqliteStore(`${folder}-warm`);
  await warm.open();
  await warm.close();
  process.setuid(65534);
}

const store = sqliteStore(folder);
try {
  await store.open();
  await store.commit([{ op: 'put', scope: 's', kind: 'k', key: 'child', value: 'was here' }]);
  process.send({ code: 'opened' });
} catch ({ code, message }) {
  process.send({ code, message });
}
// The listener keeps the process and its store alive.
process.on('disconnect', () => store.close());
