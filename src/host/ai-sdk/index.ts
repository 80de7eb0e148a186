export { type AiSdkToolsOptions, aiSdkTools } from '../../tools/ai-sdk-tools.js';
export { type ChatResponseOptions, chatResponse } from './chat-response.js';
export { lastUserMessage } from './last-user-message.js';
