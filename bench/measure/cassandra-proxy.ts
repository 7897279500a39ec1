import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { LOOPBACK } from '../load/client.ts';
import type { Cleanups } from '../setup/cleanups.ts';

/** The frame header of version 4 of the CQL protocol. */
const HEADER_BYTES = 9;
const OPCODE_OFFSET = 4;
const BODY_LENGTH_OFFSET = 5;
const Opcode = { query: 0x07, execute: 0x0a, batch: 0x0d };

export interface CassandraProxy {
  /** A value for FEEDMESH_CASSANDRA. */
  contactPoint: string;
  /** Statements and batches so far, without heartbeats, PREPARE and the driver's metadata queries. */
  requestCount: number;
  /** Added to each reply from now on. */
  delayMs: number;
}

/** Starts a TCP proxy for the single Cassandra node on loopback `port`. */
export async function startCassandraProxy(port: number, cleanups: Cleanups): Promise<CassandraProxy> {
  const proxy: CassandraProxy = { contactPoint: '', requestCount: 0, delayMs: 0 };
  const sockets = new Set<Socket>();
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host: LOOPBACK, port, noDelay: true });
    for (const socket of [client, upstream]) {
      sockets.add(socket);
      // 'close' follows every error.
      socket.on('error', () => {});
      socket.on('close', () => {
        sockets.delete(socket);
        client.destroy();
        upstream.destroy();
      });
    }
    forEachFrame(client, (frame) => {
      if (isApplicationRequest(frame)) proxy.requestCount++;
      upstream.write(frame);
    });
    // Replies carry stream ids, so a change of `delayMs` may reorder whole frames.
    forEachFrame(upstream, (frame) => {
      if (proxy.delayMs > 0) setTimeout(() => client.write(frame), proxy.delayMs);
      else client.write(frame);
    });
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  cleanups.add(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  proxy.contactPoint = `${LOOPBACK}:${(server.address() as AddressInfo).port}`;
  return proxy;
}

function forEachFrame(socket: Socket, handleFrame: (frame: Buffer) => void): void {
  let buffered = Buffer.alloc(0);
  socket.on('data', (chunk: Buffer) => {
    buffered = Buffer.concat([buffered, chunk]);
    while (buffered.length >= HEADER_BYTES) {
      const frameBytes = HEADER_BYTES + buffered.readUInt32BE(BODY_LENGTH_OFFSET);
      if (buffered.length < frameBytes) return;
      handleFrame(buffered.subarray(0, frameBytes));
      buffered = buffered.subarray(frameBytes);
    }
  });
}

/** The driver queries the system keyspaces after a schema change in any keyspace of the node. */
function isApplicationRequest(frame: Buffer): boolean {
  const opcode = frame[OPCODE_OFFSET];
  if (opcode === Opcode.query) return !frame.includes('FROM system');
  return opcode === Opcode.execute || opcode === Opcode.batch;
}
