import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { temporalConfig, withProfileAddress } from "../../core/host/temporal.ts";
import { tempFolder } from "../support/basics.ts";

test("an address, a namespace and an API key come from Temporal's own variables, and a key turns TLS on", async () => {
  const config = await temporalConfig({
    TEMPORAL_ADDRESS: "temporal.example:7233",
    TEMPORAL_NAMESPACE: "team",
    TEMPORAL_API_KEY: "key",
  });
  expect(config).toMatchObject({
    namespace: "team",
    connectionOptions: { address: "temporal.example:7233", apiKey: "key" },
  });
  expect(config.connectionOptions.tls).toBeTruthy();
});

test("a profile gives certificates, and is read only when it is asked for", async () => {
  const folder = tempFolder({ "c.pem": "CERT", "k.pem": "KEY" });
  const tls = `client_cert_path = "${folder}/c.pem"\nclient_key_path = "${folder}/k.pem"`;
  const file = join(
    tempFolder({ "t.toml": `[profile.prod]\naddress = "prod.example:7233"\n[profile.prod.tls]\n${tls}\n` }),
    "t.toml",
  );
  const { connectionOptions } = await temporalConfig({ TEMPORAL_CONFIG_FILE: file, TEMPORAL_PROFILE: "prod" });
  expect(connectionOptions.address).toBe("prod.example:7233");
  expect(Buffer.from((connectionOptions.tls as any).clientCertPair.key).toString()).toBe("KEY");
  expect((await withProfileAddress({ TEMPORAL_CONFIG_FILE: file, TEMPORAL_PROFILE: "prod" })).TEMPORAL_ADDRESS).toBe(
    "prod.example:7233",
  );
  await expect(temporalConfig({ TEMPORAL_CONFIG_FILE: file, TEMPORAL_PROFILE: "typo" })).rejects.toThrow(
    "Cannot read Temporal's configuration",
  );
  expect((await temporalConfig({ TEMPORAL_ADDRESS: "127.0.0.1:1" })).connectionOptions.tls).toBeFalsy();
});
