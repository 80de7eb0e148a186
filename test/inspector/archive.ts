/** An export of `rows` rows, in which row `n` says "row n": messages in three channels, and counted responses. */
export function* archive(rows: number): Iterable<string> {
  yield '{"format":"earshot-conversation","version":1}\n';
  for (let position = 1; position <= rows; position++) {
    const turn = Math.ceil(position / 2);
    const at = position * 5000;
    const content = [{ type: 'text', text: `row ${position}` }];
    const to = { serverId: 'chat', channelId: `room${turn % 3}` };
    const write = {
      id: `w${position}`,
      source: 'message',
      at,
      content,
      channel: { to, name: `chat:${to.channelId}` },
    };
    const usage = { inputTokens: 2000, cachedInputTokens: 1500, outputTokens: 50 };
    const body =
      position % 2
        ? { kind: 'write', write }
        : { kind: 'response', content, usage, locus: { kind: 'channel', to } };
    yield `${JSON.stringify({ type: 'row', row: { ...body, position, turn: `t${turn}`, at } })}\n`;
  }
  yield `{"type":"end","rows":${rows}}\n`;
}
