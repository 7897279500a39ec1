import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ensureProgram } from './program.ts';
import { opensslProgram } from './programs.ts';
import { run } from './run.ts';

/** Paths of PEM files. */
export interface Identity {
  cert: string;
  key: string;
  /** Both in one file, as Cassandra wants them. */
  keyAndCert: string;
}

export interface Certificates {
  /** The path of the authority's certificate. */
  ca: string;
  /** For 127.0.0.1 and `serverNames` only. Also valid as a client, since a service shows one certificate in both directions. */
  server: Identity;
  client: Identity;
  remove(): Promise<void>;
}

// Given in full, because the system's own configuration adds extensions that differ from machine to machine.
const createConfig = (serverNames: string[]): string => `[req]
distinguished_name = name
[name]
[ca]
basicConstraints = critical, CA:true
keyUsage = keyCertSign
[server]
subjectAltName = ${['IP:127.0.0.1', ...serverNames.map((name) => `DNS:${name}`)].join(', ')}
extendedKeyUsage = serverAuth, clientAuth
[client]
extendedKeyUsage = clientAuth
`;

/** A throw-away authority, and two certificates that it has signed. */
export async function createCertificates(serverNames: string[] = []): Promise<Certificates> {
  const openssl = await ensureProgram(opensslProgram);
  const directory = await mkdtemp(join(tmpdir(), 'feedmesh-certificates-'));
  await writeFile(join(directory, 'openssl.cnf'), createConfig(serverNames));

  async function issue(name: string, issuer?: Identity): Promise<Identity> {
    const path = (extension: string): string => join(directory, `${name}.${extension}`);
    const identity = { cert: path('crt'), key: path('key'), keyAndCert: path('pem') };
    const request = `req -x509 -config openssl.cnf -extensions ${name} -subj /CN=${name} -days 2`;
    const newKey = '-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes';
    const signer = issuer ? ['-CA', issuer.cert, '-CAkey', issuer.key] : [];
    const files = ['-keyout', identity.key, '-out', identity.cert];
    await run(openssl, [...`${request} ${newKey}`.split(' '), ...signer, ...files], directory);
    await writeFile(identity.keyAndCert, [await readFile(identity.key), await readFile(identity.cert)]);
    return identity;
  }

  const authority = await issue('ca');
  return {
    ca: authority.cert,
    server: await issue('server', authority),
    client: await issue('client', authority),
    remove: () => rm(directory, { recursive: true, force: true }),
  };
}
