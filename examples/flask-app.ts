// Writes a Flask app, starts it in the session's sandbox, and returns its preview link. The image needs Flask.
//
//   PERDURE_SANDBOX_IMAGE=my-python perdure run-script examples/flask-app.ts --id app --yes
//
// The sandbox's network is off, and the link works all the same. It also works after `perdure down` and `perdure up`.
// `perdure show app` prints it again, and `perdure delete app` destroys the sandbox.
await write_file({
  path: "app.py",
  content: `from flask import Flask

app = Flask(__name__)
visits = 0

@app.get("/")
def index():
    global visits
    visits += 1
    return f'<h1>Visit {visits}</h1><a href="/">Again</a>'
`,
});

const { process_id } = await shell({ command: "python3 -m flask --app app run --port 5000", background: true });

for (let look = 0; look < 120; look++) {
  const server = await process.wait({ process_id, timeout: 0.5 });
  if (server.status !== "running") throw new Error(`Flask ended early: ${server.stderr}`);
  const link = (await process.list({})).find((each) => each.process_id === process_id)?.urls[0];
  if (link) return link;
}
throw new Error("Flask has not opened its port.");
