import { createClient } from '@connectrpc/connect';
import { createConnectTransport, createGrpcTransport, createGrpcWebTransport } from '@connectrpc/connect-node';
import { withApiKey } from '../../platform/rpc/clients.ts';
import { API_KEY } from './deployment.ts';

const getHttpOptions = ({ httpPort }) => ({ baseUrl: `http://127.0.0.1:${httpPort}`, httpVersion: '1.1' }) as const;

export const TRANSPORTS = {
  gRPC: ({ grpcPort }, options) => createGrpcTransport({ baseUrl: `http://127.0.0.1:${grpcPort}`, ...options }),
  Connect: (ports, options) => createConnectTransport({ ...getHttpOptions(ports), ...options }),
  JSON: (ports, options) => createConnectTransport({ ...getHttpOptions(ports), useBinaryFormat: false, ...options }),
  'gRPC-Web': (ports, options) => createGrpcWebTransport({ ...getHttpOptions(ports), ...options }),
};

/** A client of `service` that uses `protocol`, a key of `TRANSPORTS`. */
export function createServiceClient(protocol, ports, service, apiKey = API_KEY, options = {}) {
  return createClient(service, TRANSPORTS[protocol](ports, { interceptors: [withApiKey(apiKey)], ...options }));
}
