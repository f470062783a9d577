// What Temporal's SDK needs in order to run from a bundle. The bundle holds its JavaScript and uses the installed native
// module, so package.json names one exact version of it.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, posix } from "node:path";

const require = createRequire(import.meta.url);
const requireAsSdk = createRequire(require.resolve("@temporalio/worker"));

/** The thread makes no request, and imports gRPC only for the codes of one that failed. */
const withoutGrpc = {
  name: "without-grpc",
  setup: (plugin) => plugin.onLoad({ filter: /@grpc.grpc-js.build.src.index\.js$/ }, () => ({ contents: "" })),
};

/** The SDK runs workflows in a thread, which gets a bundle of its own. */
export const WORKFLOW_THREAD = {
  entry: require.resolve("@temporalio/worker/lib/workflow/workflow-worker-thread"),
  file: "workflow-thread.cjs",
  plugin: withoutGrpc,
};

/** A module that loads an installed one when the program runs, from where the SDK would. */
const installed = (path) => ({
  contents: `const find = require.resolve;
    module.exports = require("node:module").createRequire(find("@temporalio/worker"))(${JSON.stringify(path)});`,
});

/** The SDK's message types, as `lazyRoot` takes them. Each is JSON text, in which other types have their full names. */
export function describeTypes() {
  const { Enum, Namespace, Service, Type } = requireAsSdk("protobufjs/light");
  const root = requireAsSdk("@temporalio/proto").lookup("temporal").parent;
  const describeMember = (member) => {
    const json = member.toJSON();
    for (const field of member.fieldsArray ?? []) {
      // An extension adds only to the types that describe .proto files.
      if (field.declaringField) delete json.fields[field.name];
      else json.fields[field.name].type = field.resolve().resolvedType?.fullName ?? field.type;
    }
    for (const method of member.methodsArray ?? []) {
      const { resolvedRequestType: request, resolvedResponseType: response } = method.resolve();
      json.methods[method.name] = { requestType: request.fullName, responseType: response.fullName };
    }
    for (const inner of member.nestedArray ?? []) json.nested[inner.name] = describeMember(inner);
    return json;
  };
  const describe = ({ nestedArray }) =>
    Object.fromEntries(
      nestedArray.flatMap((member) => {
        if ([Type, Enum, Service].includes(member.constructor))
          return [[member.name, JSON.stringify(describeMember(member))]];
        return member instanceof Namespace ? [[member.name, describe(member)]] : [];
      }),
    );
  return describe(root);
}

let types;

export const temporalSdk = {
  name: "temporal-sdk",
  setup(plugin) {
    plugin.onLoad({ filter: /@temporalio.proto.protos.root\.js$/ }, () => ({
      contents: `module.exports = require(${JSON.stringify(require.resolve("./lazy-root.cjs"))}).lazyRoot(
        require("protobufjs/light"),
        require("../lib/patch-protobuf-root").patchProtobufRoot,
        ${(types ??= JSON.stringify(describeTypes()))},
      );`,
    }));
    // These two read files that lie beside them.
    plugin.onLoad({ filter: /@temporalio.core-bridge.common\.js$/ }, () =>
      installed("@temporalio/core-bridge/common.js"),
    );
    plugin.onLoad({ filter: /source-map.source-map\.js$/ }, () => installed("source-map"));
    // gRPC loads it only to serve its own statistics, and it has a second protobufjs.
    plugin.onLoad({ filter: /@grpc.proto-loader.build.src.index\.js$/ }, () => installed("@grpc/proto-loader"));
    // It brings webpack, and only the build bundles workflows.
    plugin.onResolve({ filter: /\/bundler\.js$/ }, ({ importer }) =>
      importer.includes("@temporalio")
        ? { path: "@temporalio/worker/lib/workflow/bundler", external: true }
        : undefined,
    );
    plugin.onLoad(
      { filter: /@temporalio.worker.lib.(worker|workflow.threaded-vm|debug-replayer.index)\.js$/ },
      (file) => {
        const folder = dirname(file.path).slice(file.path.lastIndexOf("@temporalio"));
        const locate = (name) =>
          join(dirname(file.path), `${name}.js`) === WORKFLOW_THREAD.entry
            ? `./${WORKFLOW_THREAD.file}`
            : posix.join(folder, name);
        const contents = readFileSync(file.path, "utf8").replaceAll(
          /require\.resolve\('(.*?)'\)/g,
          (_, name) => `(0, require.resolve)("${locate(name)}")`,
        );
        return { contents };
      },
    );
  },
};
