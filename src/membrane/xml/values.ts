import { isRecord } from '../../core/is-record.js';

type Schema = Record<string, unknown>;

/** The input of a call, with each value typed by `schema`. The tool judges whether it is right. */
export function inputOf(parameters: ReadonlyMap<string, string>, schema: unknown): Schema {
  const shapes = alternatives([schema], schema);
  const entries = [...parameters].map(([name, text]) => {
    const declared = shapes.map((shape) => member(shape.properties, name) ?? shape.additionalProperties);
    return [name, typed(text, alternatives(declared, schema).flatMap(typesOf))];
  });
  return Object.fromEntries(entries);
}

/** Where a string will do, text is JSON only if the schema also takes what it would be. */
function typed(text: string, types: readonly unknown[]): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    return text;
  }
  if (!types.includes('string')) return value;
  const fits = types.includes(typeOf(value)) || (Number.isInteger(value) && types.includes('integer'));
  return fits && typeof value !== 'string' ? value : text;
}

/** `schemas` and all that they refer to or combine. A set visits what is added to it, and a cycle once. */
function alternatives(schemas: readonly unknown[], root: unknown): Schema[] {
  const found = new Set(schemas.filter(isRecord));
  for (const { $ref, anyOf, oneOf, allOf } of found) {
    for (const next of [resolve($ref, root), anyOf, oneOf, allOf].flat()) if (isRecord(next)) found.add(next);
  }
  return [...found];
}

function resolve(ref: unknown, root: unknown): unknown {
  if (typeof ref !== 'string' || !ref.startsWith('#')) return undefined;
  const keys = ref.split('/').map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
  return keys.slice(1).reduce(member, root);
}

const member = (owner: unknown, key: string): unknown =>
  isRecord(owner) && Object.hasOwn(owner, key) ? owner[key] : undefined;

function typesOf(schema: Schema): unknown[] {
  const values = 'const' in schema ? [schema.const] : Array.isArray(schema.enum) ? schema.enum : [];
  return [schema.type, schema.nullable === true && 'null', values.map(typeOf)].flat();
}

const typeOf = (value: unknown): string =>
  value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value;
