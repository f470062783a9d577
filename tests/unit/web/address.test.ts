import { expect, test } from "@jest/globals";
import { isPrivateAddress } from "../../../activities/tools/web/address.ts";

const PRIVATE = [
  "0.0.0.0",
  "10.1.2.3",
  "100.64.0.1",
  "127.9.9.9",
  "169.254.1.1",
  "172.31.255.255",
  "192.168.0.1",
  "255.255.255.255",
];
const PUBLIC = ["11.0.0.0", "100.128.0.0", "172.15.255.255", "172.32.0.0", "223.255.255.255"];
const forms = (address: string) => [address, `::ffff:${address}`, `64:ff9b::${address}`];

test.each([
  ...PRIVATE.flatMap(forms),
  "::",
  "::1",
  "::ffff:7f00:1",
  "fd00::1",
  "fe80::1%lo",
  "ff02::1",
  "2002:a00::1",
  "::7f00:1",
  "64:ff9b:1::b00:1",
  "name",
])("%s is private", (address) => expect(isPrivateAddress(address)).toBe(true));

test.each([...PUBLIC.flatMap(forms), "2a00::1"])("%s is public", (address) =>
  expect(isPrivateAddress(address)).toBe(false),
);
