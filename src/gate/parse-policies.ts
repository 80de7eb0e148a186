import type { Node, ParseError } from 'jsonc-parser';
import { z } from 'zod';
import { lazy } from '../core/lazy.js';
import { describeIssues } from '../core/validate.js';
import { type PolicySet, policySet } from './policy.js';

const jsonc = lazy<typeof import('jsonc-parser')>('jsonc-parser');

export type Parsed = { set: PolicySet } | { set?: undefined; line: number; problem: string };

/** A policy is five levels deep, and the parser recurses. */
const DEEPEST = 20;

const policyFile = policySet.extend({ $schema: z.string().optional() });

/** Reads the text of a policy file: JSON, with comments and trailing commas. It never throws. */
export function parsePolicies(text: string): Parsed {
  const fault = (offset: number, problem: string) => ({
    line: text.slice(0, offset).split(/\r\n|\r|\n/).length,
    problem,
  });
  const tooDeep = offsetTooDeep(text);
  if (tooDeep !== undefined) return fault(tooDeep, 'it is nested too deeply');

  const errors: ParseError[] = [];
  const tree = jsonc().parseTree(text, errors, { allowTrailingComma: true });
  const [error] = errors;
  if (error || !tree) {
    const words = error
      ? jsonc()
          .printParseErrorCode(error.error)
          .replace(/\B[A-Z]/g, ' $&')
          .toLowerCase()
      : 'value expected';
    return fault(error?.offset ?? 0, `it is not JSON (${words})`);
  }
  const repeated = repeatedKey(tree);
  if (repeated) return fault(repeated.offset, `${JSON.stringify(repeated.value)} is given twice`);

  const parsed = policyFile.safeParse(jsonc().getNodeValue(tree));
  if (parsed.success) return { set: { policies: parsed.data.policies, default: parsed.data.default } };
  const [issue] = parsed.error.issues;
  const steps = [
    ...(issue?.path ?? []),
    ...(issue?.code === 'unrecognized_keys' ? issue.keys.slice(0, 1) : []),
  ];
  let node = tree;
  for (const step of steps)
    node = jsonc().findNodeAtLocation(node, [typeof step === 'number' ? step : String(step)]) ?? node;
  return fault(node.offset, describeIssues(parsed.error, 1));
}

function offsetTooDeep(text: string): number | undefined {
  const scanner = jsonc().createScanner(text, true);
  // The parser skips a bracket of the wrong kind, so that one closes nothing.
  const closers: string[] = [];
  while (scanner.getPosition() < text.length) {
    scanner.scan();
    const token = text[scanner.getTokenOffset()];
    if (token === '{' || token === '[') closers.push(token === '{' ? '}' : ']');
    else if (token === closers.at(-1)) closers.pop();
    if (closers.length > DEEPEST) return scanner.getTokenOffset();
  }
  return undefined;
}

function repeatedKey(node: Node): Node | undefined {
  const keys = new Set<unknown>();
  for (const child of node.children ?? []) {
    const key = child.type === 'property' ? child.children?.[0] : undefined;
    if (key && keys.has(key.value)) return key;
    keys.add(key?.value);
    const inner = repeatedKey(child);
    if (inner) return inner;
  }
  return undefined;
}
