import { z } from 'zod';
import { builtIn, withoutNulls } from './built-in.js';
import { type Runnable, refused } from './call.js';
import { type Sending, target } from './sending.js';

export function channelPublish(sending: Sending): Runnable {
  return builtIn({
    name: 'channel_publish',
    description: 'Post a message to a channel now, and learn whether it was delivered.',
    input: target.extend({ content: z.string().refine((text) => /\S/.test(text), 'it must not be blank') }),
    silences: (call) => sending.silences(call, target.safeParse(withoutNulls(call.input)).data ?? {}),
    run({ content, ...where }, call) {
      const resumed = sending.report(call);
      if (resumed) return resumed;
      const resolved = sending.resolve(call, where);
      return resolved.to
        ? sending.send(call, resolved.to, content)
        : refused(`Nothing was posted: ${resolved.problem}.`, { effect: 'missed-locus' });
    },
  });
}
