// An on-call agent that a monitor feeds by webhook. A restart waits until a person approves it.
import { randomUUID } from 'node:crypto';
import { AgentFramework } from 'earshot';
import { z } from 'zod';
import { bodyOf, HttpError, holderOf, serve } from './http.ts';
import { modelOr } from './model.ts';
import { Alert, eventOf, onCall } from './on-call-agent.ts';

// Two tokens, so that whoever can raise an alert cannot also approve what it leads to.
const monitorToken = randomUUID();
const staffToken = randomUUID();
const monitors = new Map([[monitorToken, 'monitor']]);
const staff = new Map([[staffToken, 'staff']]);

const framework = await AgentFramework.create({
  ...onCall,
  storePath: './data/on-call',
  membrane: await modelOr(({ addedText, results }) => {
    if (results.length > 0) return 'I have asked for a restart.';
    const service = /(\w+) is critical/.exec(addedText)?.[1];
    if (service) return { calls: [{ name: 'restart', input: { service } }] };
    return addedText.includes('Pretended') ? 'The restart is done.' : 'Noted.';
  }),
});

// With no channel to speak in, the agent speaks to the host. Send this on to your pager.
framework.on('speech', ({ text }) => console.log('on-call>', JSON.stringify(text)));
framework.on('approval:requested', ({ id, tool, input }) => {
  console.log(`To allow ${tool} ${JSON.stringify(input)}, send ${JSON.stringify({ id })} to /approve.`);
});

const url = await serve(framework, {
  async 'POST /alerts'(request) {
    holderOf(request, monitors);
    // This resolves once the alert is stored, so the monitor never waits for the model.
    const receipt = await framework.push('on-call', eventOf(await bodyOf(request, Alert)));
    if (!receipt.accepted) throw new HttpError(503, `The alert was not stored: ${receipt.reason}`);
    return receipt;
  },

  async 'POST /approve'(request) {
    holderOf(request, staff);
    const { id } = await bodyOf(request, z.object({ id: z.string() }));
    const waiting = await framework.approvals.list();
    if (!waiting.some((call) => call.id === id)) throw new HttpError(404, 'No call waits under that id.');
    return framework.approvals.approve(id);
  },
});

const sample = JSON.stringify({ id: randomUUID(), service: 'api', level: 'critical', summary: 'No answer.' });
console.log(`Alert:   curl ${url}/alerts --oauth2-bearer ${monitorToken} -d '${sample}'`);
console.log(`Approve: curl ${url}/approve --oauth2-bearer ${staffToken} -d '{"id":"..."}'`);
