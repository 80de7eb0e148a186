import { Agent } from '@mariozechner/pi-agent-core';
import { createAssistantMessageEventStream, Type } from '@mariozechner/pi-ai';
import { piAgentWith } from './pi-agent.ts';

export default piAgentWith(Agent, createAssistantMessageEventStream, Type.Object({ id: Type.String() }));
