// Starts a web server that outlives the worker, and stops it when /stop is visited, or after a minute.
//
//   client run-script examples/web-server.ts --id web --yes --detach
//   client show web        # gives the preview URL
//
// Kill the worker (`perdure status` gives its pid), or run `perdure down` and `perdure up`: the page still loads, and
// the script goes on with the same handle.
await write_file({
  path: "web-server.mjs",
  content: `import { createServer } from "node:http";
createServer((request, response) => {
  console.log(request.url);
  response.setHeader("content-type", "text/html");
  response.end('Hello from Perdure. <a href="/stop">Stop</a>');
}).listen(0, "127.0.0.1");
`,
});

const { process_id } = await shell({ command: "node web-server.mjs", background: true });

const visits: string[] = [];
for (let second = 0; second < 60 && !visits.includes("/stop"); second++) {
  const server = await process.wait({ process_id, timeout: 1 });
  if (server.status !== "running") throw new Error(`The server ended early: ${server.stderr}`);
  visits.push(...server.stdout.split("\n").filter(Boolean));
}

const { status } = await process.stop({ process_id });
return { visits, status };
