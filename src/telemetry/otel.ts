import {
  type Attributes,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  SpanStatusCode,
  type Tracer,
  type TracerProvider,
  trace,
} from '@opentelemetry/api';
import { z } from 'zod';
import { ConversationBroken, messageOf } from '../core/errors.js';
import type { EventName, Events, FrameworkEvents, Listener, Origin } from '../core/events.js';
import type { Usage } from '../core/membrane.js';
import { validate } from '../core/validate.js';
import { errorType, FINISH_REASONS, modelAttributes, operation, usageAttributes } from './gen-ai.js';

export interface TraceOptions {
  /** By default, the one that is registered globally. */
  tracerProvider?: TracerProvider;
  /** Records the words of a request's or a store's error, which can quote what was said. */
  errorMessages?: boolean;
}

const traceOptions = z.strictObject({
  tracerProvider: z
    .custom((value) => typeof Object(value).getTracer === 'function', 'expected a TracerProvider')
    .optional(),
  errorMessages: z.boolean().optional(),
});

/** Makes a span of each turn, request and tool call. Returns a function that ends those still open, and stops. */
export function traceFramework(framework: Pick<Events, 'on'>, options: TraceOptions = {}): () => void {
  validate(traceOptions, options, 'invalid-option', 'An option of traceFramework is wrong');
  const { tracerProvider = trace.getTracerProvider(), errorMessages = false } = options;
  const spans = new Spans(tracerProvider.getTracer('earshot'), errorMessages);
  const on = <Name extends EventName>(name: Name, listener: Listener<Name>) => framework.on(name, listener);
  const listening = [
    on('turn:started', (event) => spans.startTurn(event)),
    on('turn:ended', (event) => spans.endTurn(event)),
    on('request:started', (event) => spans.startRequest(event)),
    on('request:retrying', (event) => spans.retryRequest(event)),
    on('request:finished', (event) => spans.finishRequest(event)),
    on('request:failed', (event) => spans.failRequest(event)),
    on('tool:started', (event) => spans.startCall(event)),
    on('tool:finished', ({ key, isError }) => spans.endCall(key, isError ? 'failed' : 'done')),
    on('tool:cut', ({ key }) => spans.endCall(key, 'cut')),
    on('error', (event) => spans.noteError(event)),
    on('stopped', () => spans.cutAll()),
  ];
  return () => {
    for (const stop of listening) stop();
    spans.cutAll();
  };
}

interface OpenTurn {
  id: string;
  span: Span;
  request?: Span | undefined;
  usage?: Usage;
}

const CUT: Attributes = { 'earshot.outcome': 'cut' };
const INTERRUPTED: Attributes = { ...CUT, 'gen_ai.response.finish_reasons': ['interrupted'] };

/** An agent's name has no "/". */
const scopeOf = ({ agent, conversation }: Partial<Origin>) => `${agent}/${conversation}`;

/** The open spans. Each is forgotten as it ends, so none ends twice, and an event that has none is ignored. */
class Spans {
  readonly #tracer: Tracer;
  readonly #errorMessages: boolean;
  /** By conversation, which runs one turn at a time. */
  readonly #turns = new Map<string, OpenTurn>();
  /** By key. They are apart from their turns, since a script's call can outlast one. */
  readonly #calls = new Map<string, Span>();

  constructor(tracer: Tracer, errorMessages: boolean) {
    this.#tracer = tracer;
    this.#errorMessages = errorMessages;
  }

  startTurn(event: FrameworkEvents['turn:started']): void {
    const scope = scopeOf(event);
    this.#closeTurn(scope, INTERRUPTED);
    const span = this.#start(`invoke_agent ${event.agent}`, undefined, {
      ...operation('invoke_agent', event),
      'earshot.turn.id': event.turn,
      'earshot.turn.resumed': event.resumed,
    });
    this.#turns.set(scope, { id: event.turn, span });
  }

  endTurn(event: FrameworkEvents['turn:ended']): void {
    const turn = this.#turnOf(event);
    if (!turn) return;
    if (event.outcome === 'failed') this.#fail(turn.span, 'turn-failed');
    this.#closeTurn(scopeOf(event), {
      'earshot.outcome': event.outcome,
      'earshot.turn.rounds': event.rounds,
    });
  }

  startRequest(event: FrameworkEvents['request:started']): void {
    const turn = this.#turnOf(event);
    if (!turn) return;
    const { model } = event;
    const attributes = {
      ...operation('chat', event),
      ...modelAttributes(model),
      'gen_ai.request.stream': true,
    };
    turn.request = this.#start(model ? `chat ${model.id}` : 'chat', turn.span, attributes, SpanKind.CLIENT);
    if (model) turn.span.setAttribute('gen_ai.request.model', model.id);
  }

  retryRequest(event: FrameworkEvents['request:retrying']): void {
    this.#turnOf(event)?.request?.addEvent('earshot.retry', {
      'error.type': errorType(event.error),
      'earshot.retry.delay_ms': event.delayMs,
      ...(this.#errorMessages && { 'exception.message': messageOf(event.error) }),
    });
  }

  finishRequest(event: FrameworkEvents['request:finished']): void {
    const turn = this.#turnOf(event);
    if (!turn) return;
    const { usage, reason } = event;
    if (usage) turn.usage = turn.usage ? sum(turn.usage, usage) : usage;
    closeRequest(turn, {
      ...usageAttributes(usage),
      'gen_ai.response.finish_reasons': [FINISH_REASONS[reason]],
    });
  }

  failRequest(event: FrameworkEvents['request:failed']): void {
    const turn = this.#turnOf(event);
    if (!turn?.request) return;
    if (!event.cancelled) this.#fail(turn.request, errorType(event.error), event.error);
    closeRequest(turn, event.cancelled ? INTERRUPTED : {});
  }

  startCall(event: FrameworkEvents['tool:started']): void {
    this.endCall(event.key, 'cut');
    // A name that the model made up is its own text.
    const name = event.known ? event.tool : '_OTHER';
    const parent = this.#calls.get(event.parent ?? '') ?? this.#turnOf(event)?.span;
    const span = this.#start(`execute_tool ${name}`, parent, {
      ...operation('execute_tool', event),
      'gen_ai.tool.name': name,
      'gen_ai.tool.call.id': event.callId,
      'gen_ai.tool.type': 'function',
    });
    this.#calls.set(event.key, span);
  }

  endCall(key: string, outcome: 'done' | 'failed' | 'cut'): void {
    const span = this.#calls.get(key);
    if (!span) return;
    this.#calls.delete(key);
    if (outcome === 'failed') this.#fail(span, 'tool_error');
    span.setAttributes(outcome === 'cut' ? CUT : {}).end();
  }

  /** A turn whose store has failed has no end. It goes on from its last commit, in a new span. */
  noteError({ error, ...origin }: FrameworkEvents['error']): void {
    const turn = this.#turns.get(scopeOf(origin));
    if (!turn || !(error instanceof ConversationBroken)) return;
    this.#fail(turn.span, error.code, error);
    this.#closeTurn(scopeOf(origin), INTERRUPTED);
  }

  cutAll(): void {
    for (const key of this.#calls.keys()) this.endCall(key, 'cut');
    for (const scope of this.#turns.keys()) this.#closeTurn(scope, INTERRUPTED);
  }

  #turnOf(event: Origin & { turn: string | undefined }): OpenTurn | undefined {
    const turn = this.#turns.get(scopeOf(event));
    return turn?.id === event.turn ? turn : undefined;
  }

  /** The active context is never the parent: it is that of whichever caller happened to set the runtime going. */
  #start(name: string, parent: Span | undefined, attributes: Attributes, kind = SpanKind.INTERNAL): Span {
    const context = parent ? trace.setSpan(ROOT_CONTEXT, parent) : ROOT_CONTEXT;
    return this.#tracer.startSpan(name, { kind, attributes }, context);
  }

  #fail(span: Span, type: string, error?: unknown): void {
    const message = this.#errorMessages && error !== undefined ? messageOf(error) : undefined;
    span.setAttribute('error.type', type).setStatus({ code: SpanStatusCode.ERROR, message });
  }

  #closeTurn(scope: string, attributes: Attributes): void {
    const turn = this.#turns.get(scope);
    if (!turn) return;
    this.#turns.delete(scope);
    closeRequest(turn, INTERRUPTED);
    turn.span.setAttributes({ ...usageAttributes(turn.usage), ...attributes }).end();
  }
}

function sum(a: Usage, b: Usage): Usage {
  const cached = a.cachedInputTokens ?? b.cachedInputTokens;
  return {
    inputTokens: a.inputTokens + b.inputTokens,
    outputTokens: a.outputTokens + b.outputTokens,
    ...(cached !== undefined && {
      cachedInputTokens: (a.cachedInputTokens ?? 0) + (b.cachedInputTokens ?? 0),
    }),
  };
}

function closeRequest(turn: OpenTurn, attributes: Attributes): void {
  turn.request?.setAttributes(attributes).end();
  turn.request = undefined;
}
