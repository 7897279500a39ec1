import { existsSync } from 'node:fs';
import { mkdir, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { cacheDirectory } from '../paths.ts';
import { withLock } from './lock.ts';
import { ensureProgram } from './program.ts';
import { mavenProgram } from './programs.ts';
import { reportProgress } from './progress.ts';
import { run } from './run.ts';

const VERSION = '5.0.9';

const POM = `<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>feedmesh</groupId>
  <artifactId>stack</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.cassandra</groupId>
      <artifactId>cassandra-all</artifactId>
      <version>${VERSION}</version>
    </dependency>
  </dependencies>
</project>
`;

/** The directory that holds Cassandra and its dependencies. */
export async function ensureCassandraJars(): Promise<string> {
  const home = join(cacheDirectory, 'programs', `cassandra-${VERSION}`);
  const jars = join(home, 'lib');
  await withLock(home, async () => {
    if (existsSync(jars)) return;
    const maven = await ensureProgram(mavenProgram);
    reportProgress(`Fetching Cassandra ${VERSION} with Maven (about 70 MB)`);
    await mkdir(home, { recursive: true });
    await writeFile(join(home, 'pom.xml'), POM);
    const goal = 'org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies';
    await run(maven, ['--quiet', '--batch-mode', goal, '-DincludeScope=runtime', '-DoutputDirectory=partial'], home);
    // Renamed last, so that an interrupted download is not taken for a whole one.
    await rename(join(home, 'partial'), jars);
  });
  return jars;
}
