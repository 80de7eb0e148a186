import {
  type Block,
  type FileBlock,
  type ImageBlock,
  type Message,
  type ProviderData,
  type TextBlock,
  type ToolResultBlock,
  textBlock,
  textOf,
} from '../../core/blocks.js';
import { isRecord } from '../../core/is-record.js';
import type { AiSdkModel, ByProvider } from './model.js';

export type PromptMessage = { providerOptions?: ByProvider } & (
  | { role: 'system'; content: string }
  | { role: Message['role']; content: object[] }
);

type Media = ImageBlock | FileBlock;

const TEXT_TYPES = /^text\/|^application\/(.+\+)?(json|xml|yaml)$/;

const isMedia = (block: Block): block is Media => block.type === 'image' || block.type === 'file';

/** Turns the runtime's messages into the AI SDK's. */
export class PromptWriter {
  readonly #version: AiSdkModel['specificationVersion'];
  readonly #mediaTypes: readonly string[];
  /** Other APIs take only text in a tool result, and would be sent an image as a page of base64. */
  readonly #resultsCarryMedia: boolean;

  constructor(model: AiSdkModel, mediaTypes: readonly string[]) {
    this.#version = model.specificationVersion;
    this.#mediaTypes = mediaTypes;
    this.#resultsCarryMedia =
      model.provider.includes('anthropic') || /^(openai|azure)\.responses$/.test(model.provider);
  }

  /** `previous` names the tools whose results a tool message holds. */
  write(message: Message, previous: Message | undefined): readonly PromptMessage[] {
    return this.#convert(message, previous).filter(({ content }) => content.length > 0);
  }

  #convert({ role, content }: Message, previous: Message | undefined): PromptMessage[] {
    switch (role) {
      case 'user':
        return [{ role, content: this.#readable(content).map((block) => this.#userPart(block)) }];
      case 'assistant': {
        const parts = content.flatMap(assistantPart);
        // Providers reject reasoning that led to nothing.
        return parts.every(({ type }) => type === 'reasoning') ? [] : [{ role, content: parts }];
      }
      case 'tool':
        return this.#results(content, previous?.content ?? []);
    }
  }

  /** The tool message, then a user message with whatever media its results could not carry. */
  #results(blocks: readonly Block[], calls: readonly Block[]): PromptMessage[] {
    const names = new Map(calls.flatMap((call) => (call.type === 'tool-call' ? [[call.id, call.name]] : [])));
    const results: object[] = [];
    const attachments: object[] = [];
    for (const result of blocks) {
      if (result.type !== 'tool-result') continue;
      const { output, left } = this.#output(result);
      const toolName = names.get(result.id) ?? 'unknown';
      results.push({ type: 'tool-result', toolCallId: result.id, toolName, output });
      if (left.length === 0) continue;
      const label = textBlock(`[Attachments from the result of ${toolName} (${result.id})]`);
      attachments.push(label, ...left.map((block) => this.#userPart(block)));
    }
    return [
      { role: 'tool', content: results },
      { role: 'user', content: attachments },
    ];
  }

  #output({ content, isError }: ToolResultBlock): { output: object; left: Media[] } {
    const blocks = this.#readable(content);
    const media = blocks.filter(isMedia);
    if (media.length > 0 && this.#resultsCarryMedia && !isError) {
      return { output: { type: 'content', value: blocks.map((block) => this.#resultPart(block)) }, left: [] };
    }
    if (media.length > 0) blocks.push(textBlock('[Attachments follow in the next message]'));
    const value = textOf(blocks) || '[No output]';
    return { output: { type: isError ? 'error-text' : 'text', value }, left: media };
  }

  /** One block that the provider rejects would fail every later request, so none is let through. */
  #readable(blocks: readonly Block[]): (TextBlock | Media)[] {
    return blocks.flatMap<TextBlock | Media>((block) => {
      if (block.type === 'text') return block.text.trim() ? [block] : [];
      if (!isMedia(block)) return [];
      const mediaType = block.mediaType.toLowerCase();
      if (this.#mediaTypes.includes(mediaType)) return [{ ...block, mediaType }];
      const name = block.type === 'file' && block.name ? ` ${JSON.stringify(block.name)}` : '';
      const label = `Attachment${name} (${mediaType})`;
      if (!TEXT_TYPES.test(mediaType)) return [textBlock(`[${label} is of a type that you cannot be shown]`)];
      return [textBlock(`[${label}]\n${new TextDecoder().decode(Buffer.from(block.data, 'base64'))}`)];
    });
  }

  #userPart(block: TextBlock | Media): object {
    if (block.type === 'text') return textBlock(block.text);
    return {
      type: 'file',
      mediaType: block.mediaType,
      data: this.#version === 'v3' ? block.data : { type: 'data', data: block.data },
      filename: block.type === 'file' ? block.name : undefined,
    };
  }

  #resultPart(block: TextBlock | Media): object {
    const part = this.#userPart(block);
    if (block.type === 'text' || this.#version === 'v4') return part;
    return { ...part, type: block.mediaType.startsWith('image/') ? 'image-data' : 'file-data' };
  }
}

function assistantPart(block: Block): { type: string; [field: string]: unknown }[] {
  switch (block.type) {
    case 'text':
      return block.text.trim() ? [{ type: 'text', text: block.text }] : [];
    case 'reasoning':
      return [{ type: 'reasoning', text: block.text, providerOptions: sentBack(block.providerData) }];
    case 'tool-call':
      return [
        {
          type: 'tool-call',
          toolCallId: block.id,
          toolName: block.name,
          // A call that the model garbled stays in the history, where only an object is accepted.
          input: isRecord(block.input) ? block.input : {},
          providerOptions: sentBack(block.providerData),
        },
      ];
    default:
      return [];
  }
}

/** What a provider said about a block, in the form in which it takes it back. */
function sentBack(data: ProviderData | undefined): ByProvider | undefined {
  if (!data) return undefined;
  const options: ByProvider = {};
  for (const [provider, entry] of Object.entries(data)) {
    if (!isRecord(entry)) continue;
    // An OpenAI item sent with its id must come with the ids of its neighbours, and text keeps none.
    options[provider] =
      provider === 'openai' || provider === 'azure' ? { ...entry, itemId: undefined } : entry;
    // The OpenAI-compatible package files Gemini's signature under the host's name for it, but reads `google`.
    if (entry.thoughtSignature) options.google ??= { thoughtSignature: entry.thoughtSignature };
  }
  return options;
}
