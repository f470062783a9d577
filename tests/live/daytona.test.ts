// Makes one sandbox at Daytona and destroys it. It needs DAYTONA_API_KEY.
import { expect, test } from "@jest/globals";
import { fileTools } from "../../activities/tools/files/index.ts";
import { onHostedWorkspace } from "../../activities/tools/hosted/index.ts";
import { sandboxSession } from "../slow/sandboxes/contract.ts";
import { skipped, until } from "../support/basics.ts";
import { callContext } from "../support/tool-context.ts";

if (!process.env.DAYTONA_API_KEY) skipped("Daytona", "DAYTONA_API_KEY is not set");
else
  test("a file is written, searched and served on a preview link, with the network off", async () => {
    const s = await sandboxSession({ provider: "daytona", settings: {}, env: () => process.env, installs: "$HOME" });
    const call = (name: string, args: any) =>
      onHostedWorkspace(fileTools.find(({ path }) => path[0] === name)!).run(args, callContext(s.session));
    await call("write_file", { path: "site/é.txt", content: "draft" });
    await call("edit_file", { path: "site/é.txt", old_string: "draft", new_string: "hello" });
    expect(await call("grep", { pattern: "hello" })).toMatchObject([{ path: "site/é.txt" }]);
    expect(await s.shell("cat site/*; echo no >&2; exit 3")).toMatchObject({
      stdout: "hello",
      stderr: "no\n",
      exit_code: 3,
    });

    const { process_id } = await s.shell("python3 -m http.server 8123", { cwd: "site", background: true });
    const url = await until(async () => (await s.look()).links[0]?.url);
    expect(await (await fetch(`${url}é.txt`)).text()).toBe("hello");
    expect(await s.call("process.stop", { process_id })).toMatchObject({ status: "stopped" });
  }, 1_200_000);
