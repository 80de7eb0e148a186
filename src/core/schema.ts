import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { z } from 'zod';

type Schema = { '~standard': StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props> };

/** The JSON Schema of what a Standard Schema accepts. */
export function toJsonSchema(schema: Schema): object {
  // Unlike the standard's way, this serves zod/mini too.
  if (schema instanceof z.core.$ZodType) return z.toJSONSchema(schema, { io: 'input' });
  const { vendor, jsonSchema } = schema['~standard'];
  if (jsonSchema) return jsonSchema.input({ target: 'draft-2020-12' });
  throw new Error(
    `this ${vendor} schema has no JSON Schema. Give tool() one as jsonSchema, or wrap the schema so that it has one, as toStandardJsonSchema does for valibot and the AI SDK's zodSchema for zod 3`,
  );
}

/** Any Standard Schema as a zod one, so that the runtime has one way to parse an input and to word its faults. */
export function asZod<Output>(schema: StandardSchemaV1<unknown, Output>): z.ZodType<Output> {
  // Through the standard's `validate`, zod would run an asynchronous check twice.
  if (isZod(schema)) return schema;
  return z.unknown().transform(async (value, ctx) => {
    const result = await schema['~standard'].validate(value);
    if (!result.issues) return result.value;
    const issues = result.issues.length > 0 ? result.issues : [{ message: 'Invalid input' }];
    for (const { message, path = [] } of issues) {
      const keys = Array.from(path, (step) => (typeof step === 'object' ? step.key : step));
      ctx.addIssue({ code: 'custom', message, path: keys });
    }
    return z.NEVER;
  });
}

const isZod = <Output>(schema: StandardSchemaV1<unknown, Output>): schema is z.ZodType<Output> =>
  schema instanceof z.ZodType;
