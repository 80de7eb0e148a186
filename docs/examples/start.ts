// `npm start`: a chat with the model that the environment names, or else a scripted demonstration.
import { chat } from './chat.js';
import { demonstrate } from './demonstration.js';
import { modelFrom } from './model.js';

try {
  const model = modelFrom(process.env);
  await (model ? chat(model) : demonstrate());
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
