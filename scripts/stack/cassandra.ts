import { mkdir, readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { ensureCassandraJars } from './cassandra-jars.ts';
import { ensureProgram } from './program.ts';
import { javaProgram } from './programs.ts';
import type { Security } from './security.ts';
import type { Ports, Server } from './server.ts';

const FIRST_HOST = '127.0.0.1';
/** For a node that lives for minutes, in which the optimising compiler would take more CPU than it saves. */
export const QUICK_COMPILER = '-XX:TieredStopAtLevel=1';

export interface CassandraOptions {
  /** Whether it keeps what it has acknowledged when it is killed. */
  isDurable?: boolean;
  heap?: string;
  /** The nodes of a ring differ in this alone, because the driver expects one port for all. 127.0.0.1 is the seed. */
  host?: string;
  security?: Security;
  /** More arguments to Java. */
  jvmArgs?: string[];
}

// The JDK internals that Cassandra reaches into on Java 17.
const EXPORTED_PACKAGES = [
  'java.base/java.lang.ref',
  'java.base/jdk.internal.misc',
  'java.management.rmi/com.sun.jmx.remote.internal.rmi',
  'java.management/com.sun.jmx.remote.security',
  'java.rmi/sun.rmi.registry',
  'java.rmi/sun.rmi.server',
  'java.sql/java.sql',
  'jdk.unsupported/sun.misc',
];
const OPENED_PACKAGES = [
  'java.base/java.io',
  'java.base/java.lang',
  'java.base/java.lang.module',
  'java.base/java.lang.reflect',
  'java.base/java.nio',
  'java.base/java.util',
  'java.base/jdk.internal.loader',
  'java.base/jdk.internal.math',
  'java.base/jdk.internal.module',
  'java.base/jdk.internal.ref',
  'java.base/jdk.internal.reflect',
  'java.base/jdk.internal.util.jar',
  'java.base/sun.nio.ch',
  'jdk.management/com.sun.management.internal',
];

const LOG_CONFIG = `<configuration>
  <appender name="console" class="ch.qos.logback.core.ConsoleAppender">
    <encoder><pattern>%date %level %message%n</pattern></encoder>
  </appender>
  <root level="INFO"><appender-ref ref="console"/></root>
</configuration>
`;

function serverConfig(host: string, [clientPort, storagePort]: Ports, isDurable: boolean): string {
  return `cluster_name: feedmesh
listen_address: ${host}
rpc_address: ${host}
native_transport_port: ${clientPort}
storage_port: ${storagePort}
seed_provider:
  - class_name: org.apache.cassandra.locator.SimpleSeedProvider
    parameters:
      - seeds: "${FIRST_HOST}:${storagePort}"
endpoint_snitch: SimpleSnitch
partitioner: org.apache.cassandra.dht.Murmur3Partitioner
num_tokens: 4
# A ring is whole before it holds data, so a joining node has nothing to fetch.
auto_bootstrap: false
# With the default, periodic, a single node loses acknowledged writes when it is killed.
commitlog_sync: ${isDurable ? 'batch' : 'periodic\ncommitlog_sync_period: 10s'}
paxos_variant: v2
# Tests drop many keyspaces, and each would leave a snapshot behind.
auto_snapshot: false
${isDurable ? '' : '# Dropping a table scans the whole key cache.\nkey_cache_size: 0MiB'}
`;
}

function securityConfig({ certificates }: Security): string {
  return `authenticator: PasswordAuthenticator
client_encryption_options:
  enabled: true
  optional: false
  require_client_auth: true
  ssl_context_factory:
    class_name: org.apache.cassandra.security.PEMBasedSslContextFactory
  keystore: ${certificates.server.keyAndCert}
  truststore: ${certificates.ca}
`;
}

export const cassandraWith = ({
  heap = '2g',
  host = FIRST_HOST,
  security,
  isDurable = true,
  jvmArgs = [],
}: CassandraOptions): Server => ({
  name: 'cassandra',
  portCount: 2,
  readyMessage: 'Startup complete',
  address: (port) => `${host}:${port}`,
  async prepare(directory, ports) {
    const java = await ensureProgram(javaProgram);
    const jars = await ensureCassandraJars();
    const memoryMeter = (await readdir(jars)).find((jar) => jar.startsWith('jamm-'));
    if (!memoryMeter) throw new Error(`${jars} is incomplete. Delete it and try again.`);

    const configFile = join(directory, 'cassandra.yaml');
    const logConfigFile = join(directory, 'logback.xml');
    const triggers = join(directory, 'triggers');
    await writeFile(configFile, serverConfig(host, ports, isDurable) + (security ? securityConfig(security) : ''));
    await writeFile(logConfigFile, LOG_CONFIG);
    await mkdir(triggers, { recursive: true });

    return {
      command: java,
      args: [
        `-Dcassandra.storagedir=${join(directory, 'data')}`,
        `-Dcassandra.config=${pathToFileURL(configFile)}`,
        `-Dcassandra.triggers_dir=${triggers}`,
        `-Dlogback.configurationFile=${logConfigFile}`,
        '-Dcassandra-foreground=yes',
        // A lone node has no peers to wait for.
        '-Dcassandra.skip_wait_for_gossip_to_settle=0',
        '-Dcassandra.ring_delay_ms=1000',
        '-Dcassandra.shutdown_announce_in_ms=0',
        // Otherwise nobody can log in for the first ten seconds.
        '-Dcassandra.superuser_setup_delay_ms=0',
        '-Djdk.attach.allowAttachSelf=true',
        '-Dio.netty.tryReflectionSetAccessible=true',
        `-Xms${heap}`,
        `-Xmx${heap}`,
        '-XX:+UseG1GC',
        // As Cassandra ships: no pause for a page fault or for a write of the JVM's statistics.
        '-XX:+AlwaysPreTouch',
        '-XX:+PerfDisableSharedMem',
        '-XX:+UseTransparentHugePages',
        // The default of 200 ms is twice the latency that Feedmesh aims at.
        '-XX:MaxGCPauseMillis=40',
        ...jvmArgs,
        `-javaagent:${join(jars, memoryMeter)}`,
        ...EXPORTED_PACKAGES.map((name) => `--add-exports=${name}=ALL-UNNAMED`),
        ...OPENED_PACKAGES.map((name) => `--add-opens=${name}=ALL-UNNAMED`),
        '-classpath',
        join(jars, '*'),
        'org.apache.cassandra.service.CassandraDaemon',
      ],
    };
  },
});

export const cassandra: Server = cassandraWith({});
