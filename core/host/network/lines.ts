/** The response with `rewrite` applied to each line of its body, as the lines arrive. Line ends are kept. */
export function rewriteLines(response: Response, rewrite: (line: string) => string): Response {
  let unfinished = "";
  const lines = new TransformStream<string, string>({
    transform(chunk, output): void {
      const end = Math.max(chunk.lastIndexOf("\n"), chunk.lastIndexOf("\r")) + 1;
      if (end > 0) output.enqueue((unfinished + chunk.slice(0, end)).replace(/[^\r\n]+/g, (line) => rewrite(line)));
      unfinished = (end > 0 ? "" : unfinished) + chunk.slice(end);
    },
    flush: (output) => output.enqueue(unfinished && rewrite(unfinished)),
  });
  const text = response.body?.pipeThrough(new TextDecoderStream()).pipeThrough(lines);
  const { status, statusText, headers } = response;
  return new Response(text?.pipeThrough(new TextEncoderStream()), { status, statusText, headers: [...headers] });
}
