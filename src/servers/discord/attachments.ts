import type { APIAttachment } from 'discord.js';
import { type ContentBlock, textBlock } from '../../core/blocks.js';
import { after, type Clock } from '../../core/clock.js';
import { quoted } from '../../core/text.js';
import type { Settings } from './options.js';

const CDN = ['https://cdn.discordapp.com', 'https://media.discordapp.net'];

/** An image that a provider rejects would fail every later request of its conversation. */
const IMAGE_TYPES = ['image/png', 'image/jpeg', 'image/gif', 'image/webp'];
const MAX_PIXELS = 8000;

const TOO_LARGE = 'it is too large';

export const noteOn = ({ filename, size }: APIAttachment, why: string): ContentBlock =>
  textBlock(`[attachment ${quoted(filename)}, ${size} bytes, not shown: ${why}]`);

/** A block for each attachment, in order: the image, or a note that says why it is not shown. Never rejects. */
export async function readAttachments(
  attachments: readonly APIAttachment[],
  settings: Settings,
  clock: Clock,
  stopped: AbortSignal,
): Promise<ContentBlock[]> {
  if (attachments.length === 0) return [];
  const { count, bytes, timeoutMs } = settings.images;
  const downloads = new AbortController();
  const abort = () => downloads.abort();
  const cancel = after(clock, timeoutMs, abort);
  stopped.addEventListener('abort', abort);
  let taken = 0;
  const blocks = await Promise.all(
    attachments.map((attachment) => {
      const why = objectionTo(attachment, settings) ?? (taken++ < count ? undefined : 'too many images');
      return why ? noteOn(attachment, why) : download(attachment, bytes, downloads.signal);
    }),
  );
  cancel();
  abort();
  stopped.removeEventListener('abort', abort);
  return blocks;
}

function objectionTo(attachment: APIAttachment, { cdnBase, images }: Settings): string | undefined {
  const { url, size, width, height, content_type: type = '' } = attachment;
  if (!IMAGE_TYPES.includes(type)) return 'it is no PNG, JPEG, GIF or WebP image';
  if (!width || !height) return 'it is no readable image';
  if (size > images.bytes || Math.max(width, height) > MAX_PIXELS) return TOO_LARGE;
  const address = URL.canParse(url) ? new URL(url).href : '';
  const trusted = (cdnBase ? [cdnBase] : CDN).some((base) => address.startsWith(new URL(`${base}/`).href));
  return trusted ? undefined : 'it is not hosted by Discord';
}

async function download(attachment: APIAttachment, most: number, signal: AbortSignal): Promise<ContentBlock> {
  try {
    const response = await fetch(attachment.url, { signal, redirect: 'error' });
    const mediaType = response.headers.get('content-type') ?? '';
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of response.body ?? []) {
      size += chunk.length;
      if (size > most) return noteOn(attachment, TOO_LARGE);
      chunks.push(chunk);
    }
    if (response.ok && size > 0 && IMAGE_TYPES.includes(mediaType))
      return { type: 'image', mediaType, data: Buffer.concat(chunks).toString('base64') };
  } catch {
    if (signal.aborted) return noteOn(attachment, 'the download took too long');
  }
  return noteOn(attachment, 'the download failed');
}
