// Test projects: release
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { projectRoot } from '../scripts/paths.ts';
import { scratchDirectory } from '../scripts/testing/scratch.ts';
import { componentOf, ofKind, render, SETUPS } from './testing/helm.ts';

const SHIPPED = 'commitlog_sync: periodic\ncommitlog_sync_period: 10000ms\npaxos_variant: v1\nnum_tokens: 16';

const scripts = {
  compose: async () => parse(readFileSync(join(projectRoot, 'compose.yaml'), 'utf8')).services.cassandra.entrypoint[2],
  async trial() {
    const cassandra = ofKind(await render(SETUPS.trial), 'StatefulSet').find((set) => componentOf(set) === 'cassandra');
    return cassandra.spec.template.spec.initContainers[0].command[2];
  },
};

test.each(Object.keys(scripts))(
  "%s's Cassandra syncs its commit log before it acknowledges, and uses Paxos v2",
  async (name) => {
    const cwd = await scratchDirectory();
    writeFileSync(join(cwd, 'cassandra.yaml'), SHIPPED);
    const edits = (await scripts[name]()).match(/^.*\/cassandra\.yaml$/gm).join('\n');
    execFileSync('sh', ['-ec', edits.replace(/\S+\/cassandra\.yaml/g, 'cassandra.yaml')], { cwd });
    expect(parse(readFileSync(join(cwd, 'cassandra.yaml'), 'utf8'))).toEqual({
      commitlog_sync: 'batch',
      paxos_variant: 'v2',
      num_tokens: 16,
    });
  },
);
