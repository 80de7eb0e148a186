// `npm start`: a chat with the model that the environment names, or else a scripted demonstration.
import { demonstrate } from './demonstration.ts';
import { hasModel } from './model.ts';

try {
  await (hasModel ? import('./chat.ts') : demonstrate());
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
