/** Splits `host:port` as Redis and ioredis write it: an IPv6 host has no brackets. */
export function splitNodeAddress(address: string): { host: string; port: number } {
  const separatorIndex = address.lastIndexOf(':');
  return { host: address.slice(0, separatorIndex), port: Number(address.slice(separatorIndex + 1)) };
}
