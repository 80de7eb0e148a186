import { Agent } from '@earendil-works/pi-agent-core';
import { createAssistantMessageEventStream } from '@earendil-works/pi-ai';
import { obj, str } from '@earendil-works/pi-schema';
import { piAgentWith } from './pi-agent.ts';

export default piAgentWith(Agent, createAssistantMessageEventStream, obj({ id: str() }));
