import { BlockList, isIP } from "node:net";

/** From the IANA registries of special-purpose addresses: what is not on the public Internet. */
const PRIVATE_IPV4 = [
  "0.0.0.0/8",
  "10.0.0.0/8",
  "100.64.0.0/10",
  "127.0.0.0/8",
  "169.254.0.0/16",
  "172.16.0.0/12",
  "192.0.0.0/24",
  "192.0.2.0/24",
  "192.168.0.0/16",
  "198.18.0.0/15",
  "198.51.100.0/24",
  "203.0.113.0/24",
  "224.0.0.0/3",
];
const NAT64 = "64:ff9b::";

function blockList(family: "ipv4" | "ipv6", ranges: string[]): BlockList {
  const list = new BlockList();
  for (const range of ranges) {
    const [start = "", bits] = range.split("/");
    list.addSubnet(start, Number(bits), family);
  }
  return list;
}

const privateIpv4 = blockList("ipv4", PRIVATE_IPV4);
const routedIpv6 = blockList("ipv6", ["2000::/3", "::ffff:0:0/96", `${NAT64}/96`]);
// IPv4 addresses also travel inside IPv6 ones.
const privateIpv6 = blockList("ipv6", [
  "2001::/23",
  "2001:db8::/32",
  "2002::/16",
  ...["::ffff:", NAT64].flatMap((prefix) =>
    PRIVATE_IPV4.map((range) => prefix + range.replace(/\d+$/, (bits) => `${96 + Number(bits)}`)),
  ),
]);

/** Whether an IP address is anything but a public one. Text that is no address counts as private. */
export function isPrivateAddress(address: string): boolean {
  const family = isIP(address);
  if (family === 4) return privateIpv4.check(address, "ipv4");
  return family !== 6 || !routedIpv6.check(address, "ipv6") || privateIpv6.check(address, "ipv6");
}
