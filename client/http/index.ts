// `import … from "perdure/http"`. Whatever is exported here is public, and tests/unit/public-surface.test.ts records it.

export { createHandler } from "./handler.ts";
export type { Authenticate, HandlerOptions, JwtOptions, SignedInUser, VerifiedUser } from "./options.ts";
