import type { z } from 'zod';
import { jsonSchemaOf } from '../core/tool.js';
import { describeIssues } from '../core/validate.js';
import { type Call, type Outcome, type Runnable, refused } from './call.js';

interface BuiltIn<Input> extends Pick<Runnable, 'offered' | 'silences'> {
  name: string;
  description: string;
  input: z.ZodType<Input>;
  run(input: Input, call: Call): ReturnType<Runnable['run']>;
}

/** Describing the inputs would otherwise be most of the cost of each new framework. */
const described = new WeakMap<z.ZodType, object>();

/** A built-in tool acts only by staging changes, so a cut call has either happened whole or not at all. */
export function builtIn<Input>({ name, description, input, run, ...rest }: BuiltIn<Input>): Runnable {
  const inputSchema = described.get(input) ?? jsonSchemaOf(name, input);
  described.set(input, inputSchema);
  return {
    ...rest,
    definition: { name, description, inputSchema },
    repeatable: true,
    run(call) {
      const parsed = input.safeParse(withoutNulls(call.input));
      if (parsed.success) return run(parsed.data, call);
      // A send that was not made may still have been meant for the locus.
      return {
        ...wrongInput(name, parsed.error),
        effect: rest.silences?.(call) ? 'missed-locus' : undefined,
      };
    },
  };
}

/** Models write `null` for an optional field that they mean to leave out. */
export function withoutNulls(input: unknown): unknown {
  if (typeof input !== 'object' || Array.isArray(input)) return input ?? {};
  return Object.fromEntries(Object.entries(input ?? {}).filter(([, value]) => value !== null));
}

export const wrongInput = (name: string, error: z.ZodError): Outcome =>
  refused(
    `${name} was not run, because its input is wrong: ${describeIssues(error)}. Correct it and call again.`,
  );
