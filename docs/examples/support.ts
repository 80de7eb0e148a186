// A support chat behind an HTTP server, with a conversation for each customer.
import { randomUUID } from 'node:crypto';
import { AgentFramework, tool } from 'earshot';
import { z } from 'zod';
import { bodyOf, holderOf, serve } from './http.ts';
import { modelOr } from './model.ts';

// These two stand in for your login and your database.
const sessions = new Map(['ada', 'bob'].map((name) => [randomUUID(), { id: `customer:${name}`, name }]));
const orders = [
  { customer: 'customer:ada', item: 'teapot', status: 'shipped' },
  { customer: 'customer:bob', item: 'umbrella', status: 'being packed' },
];

// The model cannot name a customer, so it cannot be talked into showing another's orders.
const listOrders = tool({
  name: 'list_orders',
  description: 'Lists the orders of the customer whom you are talking to.',
  idempotent: true,
  run: (_, { conversation }) => orders.filter(({ customer }) => customer === conversation),
});

const framework = await AgentFramework.create({
  storePath: './data/support',
  membrane: await modelOr(({ results: [result] }) => {
    const [found] = result?.content ?? [];
    return found?.type === 'text' ? `I found: ${found.text}` : { calls: [{ name: 'list_orders' }] };
  }),
  agents: [
    {
      name: 'support',
      systemPrompt: 'You answer the customers of a small shop. Look an order up before you speak of it.',
      allowedTools: ['list_orders'],
      limits: { tokensPerDay: 1_000_000 },
    },
  ],
  tools: [listOrders],
});

/** A client that got no answer sends the same `id` again, and the question is still asked only once. */
const Question = z.object({ text: z.string().trim().min(1), id: z.uuid().optional() });

const url = await serve(framework, {
  async 'POST /chat'(request) {
    // Who is asking comes from the session, never from the body.
    const customer = holderOf(request, sessions);
    const { text, id } = await bodyOf(request, Question);
    return framework.ask('support', text, { conversation: customer.id, author: customer, id });
  },

  async 'GET /chat'(request) {
    const customer = holderOf(request, sessions);
    const { items } = await framework.history.list('support', { conversation: customer.id });
    return items;
  },
});

for (const [token, { name }] of sessions) {
  console.log(`As ${name}: curl ${url}/chat --oauth2-bearer ${token} -d '{"text":"Where is my order?"}'`);
}
