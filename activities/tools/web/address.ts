import { isIP } from "node:net";
import ipaddr from "ipaddr.js";

const GLOBAL_IPV6 = ipaddr.IPv6.parseCIDR("2000::/3");
/** IPv6 addresses that end in an IPv4 one, and lead to it. */
const CARRY_IPV4 = ["::ffff:0:0/96", "64:ff9b::/96"].map((range) => ipaddr.IPv6.parseCIDR(range));

/** Whether an IP address is anything but a public one. Text that is no address counts as private. */
export function isPrivateAddress(text: string): boolean {
  if (!isIP(text) || !ipaddr.isValid(text)) return true;
  const address = ipaddr.parse(text);
  if (address instanceof ipaddr.IPv6 && !address.match(GLOBAL_IPV6)) {
    return (
      !CARRY_IPV4.some((range) => address.match(range)) || isPrivateAddress(address.toByteArray().slice(12).join("."))
    );
  }
  return address.range() !== "unicast";
}
