import { expect, test } from 'vitest';
import { world } from '../harness.js';

const FENCE = '```';
const code = (body, info = '') => `${FENCE}${info}\n${body}\n${FENCE}`;

test.each([
  ['a paragraph break with spaces in it', 'a  \n  \nb\nc dd', 11, ['a', 'b\nc dd']],
  ['a line break after spaces', 'a  \nb. cc dd', 10, ['a', 'b. cc dd']],
  ['a break right on the limit', 'a b c\nd', 5, ['a b c', 'd']],
  ['a paragraph break that ends past the limit', 'a\nb c\n\nd', 5, ['a\nb c', 'd']],
  ['a sentence with no closing quote', 'Go.  On we go', 10, ['Go.', 'On we go']],
  ['a full stop inside a word', 'a b.cd ef', 6, ['a b.cd', 'ef']],
  ['a full stop with no bracket after it', 'はい。そうです。', 6, ['はい。', 'そうです。']],
  ['a run of stops', 'あ。いう！？え', 5, ['あ。', 'いう！？え']],
  ['a sentence before a marker in mid-line', 'a b.  ~~~ cccc', 9, ['a b.  ~~~', 'cccc']],
  ['several spaces between words', 'one   two', 7, ['one', 'two']],
  ['the indentation of the first line', '  one two', 7, ['  one', 'two']],
  ['an indented line after a blank one', 'one\n\n  two', 7, ['one', '  two']],
  ['a limit of one', 'a 😀', 1, ['a', '\ud83d', '\ude00']],
  ['indentation that fills a part', 'a\n     b', 3, ['a', 'b']],
  ['a word with no break', 'abcdefg', 3, ['abc', 'def', 'g']],
  ['a letter with more accents than fit', 'e\u0301\u0301\u0301', 2, ['e\u0301', '\u0301\u0301']],
  ['a flag that is cut after a whole pair', '🇸🇪', 2, ['🇸', '🇪']],
  ['a block that exactly fills a part', `${code('a\n\nb')}\nok`, 12, [code('a\n\nb'), 'ok']],
  [
    'text and a block that exactly fill a part',
    `x\n${code('a\n\nb')}\nok`,
    14,
    [`x\n${code('a\n\nb')}`, 'ok'],
  ],
  ['a block after the best break', `a\n\n${code('b')}\ncccccc`, 14, ['a', code('b'), 'cccccc']],
  [
    'two long blocks',
    `${code('aaaa\nbbbb')}\n${code('cccc\ndddd')}`,
    12,
    [...'abcd'].map((c) => code(c.repeat(4))),
  ],
  ['a long block of blank lines', code('\n'.repeat(20)), 12, [code('')]],
  [
    'fence lines that end in spaces',
    `${FENCE}js \r\naaaa\r\nbbbb\r\n${FENCE} \r\nok`,
    14,
    [code('aaaa', 'js'), code('bbbb', 'js'), 'ok'],
  ],
  [
    'a block whose fences leave a quarter for code',
    code('aaaa\nbbbb', 'json'),
    16,
    [code('aaaa', 'json'), code('bbbb', 'json')],
  ],
  [
    'a block whose fences leave less',
    `${code('aaaa\nbbbb', 'jsonc')}\nok`,
    16,
    [`${FENCE}jsonc\naaaa`, `bbbb\n${FENCE}`, 'ok'],
  ],
  [
    'an indented block',
    `go on\n  ${FENCE}\naaaa\nbbbb\n${FENCE}`,
    14,
    ['go on', `  ${code('aaaa')}`, `  ${code('bbbb')}`],
  ],
])('a post that is too long is cut well at %s', async (_, text, maxLength, parts) => {
  const w = await world([text], { channels: [{ id: 'general', label: 'general', maxLength }] });
  await w.say('general', 'Go.').then(w.idle);

  expect(w.chat.texts()).toEqual(parts);
});
