import { skipReplyWakeRefusal } from 'earshot';
import { expect, test } from 'vitest';

test('a refusal names a value that JSON cannot hold, and says how to go on', () => {
  const circle = {};
  circle.self = circle;
  const refusal = (value, hasGate = true) => skipReplyWakeRefusal({ wake_in_seconds: value }, hasGate);

  expect(refusal(5n)).toContain(", and 5 isn't one");
  expect(refusal(circle)).toContain(", and that value isn't one");
  expect(refusal(5, false)).toContain('Call skip_reply without wake_in_seconds');
});
