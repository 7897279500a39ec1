import { globSync } from 'node:fs';
import { join } from 'node:path';
import type { Program } from './program.ts';

export const redisProgram: Program = {
  command: 'redis-server',
  requirement: 'Redis 7.0 or later',
  versionFlag: '--version',
  acceptsVersion: (major) => major >= 7,
  condaPackage: 'redis-server>=7',
  debianPackages: ['redis-server', 'redis-tools', 'libatomic1', 'libjemalloc2', 'liblzf1'],
  installAdvice: 'Install it with `sudo apt-get install redis-server` or `brew install redis`.',
};

export const natsProgram: Program = {
  command: 'nats-server',
  requirement: 'NATS 2.9 or later',
  versionFlag: '--version',
  acceptsVersion: (major, minor) => major > 2 || (major === 2 && minor >= 9),
  // Debian installs it there, off the PATH of ordinary users.
  otherDirectories: ['/usr/sbin'],
  condaPackage: 'nats-server>=2.9',
  debianPackages: ['nats-server'],
  installAdvice: 'Install it with `sudo apt-get install nats-server` or `brew install nats-server`.',
};

export const javaProgram: Program = {
  command: 'java',
  requirement: 'Java 17 (Cassandra 5.0 runs on nothing newer)',
  versionFlag: '-version',
  acceptsVersion: (major) => major === 17,
  // Debian keeps it beside the default, which is newer.
  otherDirectories: [
    ...(process.env.JAVA_HOME ? [join(process.env.JAVA_HOME, 'bin')] : []),
    ...globSync('/usr/lib/jvm/*17*/bin'),
  ],
  condaPackage: 'openjdk=17',
  installAdvice:
    'Install it with `sudo apt-get install openjdk-17-jre-headless` or `brew install openjdk@17`, and set JAVA_HOME.',
};

export const mavenProgram: Program = {
  command: 'mvn',
  requirement: 'Maven 3.6 or later (to download Cassandra)',
  versionFlag: '--version',
  acceptsVersion: (major, minor) => major > 3 || (major === 3 && minor >= 6),
  condaPackage: 'maven',
  installAdvice: 'Install it with `sudo apt-get install maven` or `brew install maven`.',
};

export const grpcurlProgram: Program = {
  command: 'grpcurl',
  requirement: 'grpcurl',
  versionFlag: '-version',
  // Builds from source report no version.
  acceptsVersion: () => true,
  condaPackage: 'grpcurl',
  installAdvice:
    'Install it with `brew install grpcurl` or `go install github.com/fullstorydev/grpcurl/cmd/grpcurl@latest`.',
};

export const opensslProgram: Program = {
  command: 'openssl',
  requirement: 'OpenSSL 3 or later (to make certificates for tests)',
  versionFlag: 'version',
  acceptsVersion: (major) => major >= 3,
  condaPackage: 'openssl>=3',
  installAdvice: 'Install it with `sudo apt-get install openssl` or `brew install openssl`.',
};

export const chromiumProgram: Program = {
  command: 'chromium',
  requirement: 'Chromium 123 or later (to test the console)',
  versionFlag: '--version',
  acceptsVersion: (major) => major >= 123,
  debianPackages: ['chromium'],
  withDependencies: true,
  installAdvice:
    'Install it with `sudo apt-get install chromium`, or set CHROME_BIN to the path of Chromium or Chrome.',
};
