import { createServer } from "node:http";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { finalizers, stopServer } from "./basics.ts";

/** An identity provider on loopback, with OpenID discovery. */
export async function serveIssuer() {
  const { publicKey, privateKey } = await generateKeyPair("ES256");
  const keys = [{ ...(await exportJWK(publicKey)), kid: "one" }];
  const server = createServer((request, response) => {
    const pages = { "/.well-known/openid-configuration": { issuer, jwks_uri: `${issuer}/keys` }, "/keys": { keys } };
    const page = pages[request.url!];
    response.writeHead(page ? 200 : 404, { "content-type": "application/json" }).end(JSON.stringify(page));
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  finalizers.push(() => stopServer(server));
  const issuer = `http://127.0.0.1:${(server.address() as any).port}`;
  const sign = (claims: object, key: any = privateKey, alg = "ES256") =>
    new SignJWT({ iss: issuer, aud: "agent", exp: Math.floor(Date.now() / 1000) + 3600, ...claims })
      .setProtectedHeader({ alg, kid: "one" })
      .sign(key);
  return { issuer, audience: "agent", sign };
}
