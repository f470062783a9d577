// Takes the place of @temporalio/proto in a bundle. That builds more than a thousand message types when it loads, and a
// program uses a few dozen. This builds each one when it is first asked for.

/** `types` is a tree of namespaces, whose leaves are JSON text. */
exports.lazyRoot = (protobuf, patchRoot, types) => {
  const root = new protobuf.Root();

  /** As protobufjs's `Service.create`, which builds the types of all its methods at once. */
  function createStub(...options) {
    const stub = new protobuf.rpc.Service(...options);
    for (const method of this.methodsArray) {
      stub[protobuf.util.lcFirst(method.name)] = function (request, callback) {
        const { resolvedRequestType, resolvedResponseType } = method.resolve();
        return stub.rpcCall.call(this, method, resolvedRequestType.ctor, resolvedResponseType.ctor, request, callback);
      };
    }
    return stub;
  }

  function declare(namespace, members) {
    const unbuilt = new Map();
    const getBuilt = namespace.get.bind(namespace);
    namespace.get = (name) => {
      const json = unbuilt.get(name);
      if (unbuilt.delete(name)) {
        namespace.addJSON({ [name]: JSON.parse(json) });
        // A type's codec depends on the features of the types that it holds, which are built only as it is made.
        root._resolveFeaturesRecursive(root._edition);
        if (getBuilt(name) instanceof protobuf.Service) getBuilt(name).create = createStub;
      }
      return getBuilt(name);
    };
    for (const [name, member] of Object.entries(members)) {
      if (typeof member === "string") unbuilt.set(name, member);
      else declare(namespace.define(name), member);
    }
  }

  /** The SDK reads types as properties, of the copies that `patchRoot` makes of the namespaces. */
  function expose(copy, namespace, members) {
    for (const [name, member] of Object.entries(members)) {
      const get = () => namespace.get(name) && namespace[name];
      if (typeof member === "string") Object.defineProperty(copy, name, { get });
      // It makes no copy of a namespace that is named like a property of protobufjs's, such as `options`.
      else if (copy[name]) expose(copy[name], namespace.get(name), member);
    }
    return copy;
  }

  declare(root, types);
  return expose(patchRoot(root), root, types);
};
