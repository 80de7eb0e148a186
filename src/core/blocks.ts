import { z } from 'zod';

export interface TextBlock {
  type: 'text';
  text: string;
}

export interface ImageBlock {
  type: 'image';
  mediaType: string;
  /** Base64. Never a link, which could expire and then break every later request. */
  data: string;
}

export interface FileBlock {
  type: 'file';
  mediaType: string;
  /** Base64. */
  data: string;
  name?: string;
}

/** JSON that a membrane needs back in later requests, such as a signature. The runtime only keeps it. */
export type ProviderData = Record<string, unknown>;

export interface ReasoningBlock {
  type: 'reasoning';
  text: string;
  providerData?: ProviderData;
}

export interface ToolCallBlock {
  type: 'tool-call';
  id: string;
  name: string;
  input: unknown;
  providerData?: ProviderData;
}

export interface ToolResultBlock {
  type: 'tool-result';
  id: string;
  content: readonly Block[];
  isError: boolean;
}

/** What a person, a server or a tool can give the model to read. */
export type ContentBlock = TextBlock | ImageBlock | FileBlock;

export type Block = ContentBlock | ReasoningBlock | ToolCallBlock | ToolResultBlock;

export interface Message {
  role: 'user' | 'assistant' | 'tool';
  content: readonly Block[];
}

const media = { mediaType: z.string().regex(/^[\w.+-]{1,100}\/[\w.+-]{1,100}$/), data: z.base64().min(1) };

export const contentBlocks: z.ZodType<ContentBlock[]> = z.array(
  z.discriminatedUnion('type', [
    z.object({ type: z.literal('text'), text: z.string() }),
    z.object({ type: z.literal('image'), ...media }),
    z.object({ type: z.literal('file'), ...media, name: z.string().max(1000).optional() }),
  ]),
);

export const textBlock = (text: string): TextBlock => ({ type: 'text', text });

/** The text blocks of `content`, joined by `separator`. */
export function textOf(content: readonly Block[], separator = '\n'): string {
  let text: string | undefined;
  for (const block of content) {
    if (block.type === 'text') text = text === undefined ? block.text : text + separator + block.text;
  }
  return text ?? '';
}
