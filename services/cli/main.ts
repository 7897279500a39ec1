#!/usr/bin/env node
import { setFlagsFromString } from 'node:v8';
import { createClient } from '@connectrpc/connect';
import { createConnectTransport } from '@connectrpc/connect-node';
import { Command } from 'commander';
import { AdminService } from '../../gen/feedmesh/v1/admin_pb.ts';
import { clientSettings, readKeptKey } from '../host/index.ts';
import { readSettings } from '../platform/config.ts';
import { SetupError } from '../platform/errors.ts';
import { withApiKey } from '../platform/rpc/clients.ts';
import { readTlsFiles } from '../platform/tls.ts';
import type { AdminClient, Connect } from './admin-client.ts';
import { createExportCommand } from './export/index.ts';
import { createImportCommand } from './import/index.ts';
import { createMigrateCommand } from './migrate.ts';
import { createBackupCommand, createRestoreCommand } from './operations/backup.ts';
import { createDeadLettersCommand } from './operations/dead-letters.ts';
import { createExplainCommand } from './operations/explain.ts';
import { createRebuildCommand } from './operations/rebuild.ts';
import { createRolloutCommand } from './operations/rollout.ts';
import { createVerifyCommand } from './operations/verify.ts';
import { createPlanCommand } from './plan/index.ts';
import { createServeCommand } from './serve.ts';
import { withSettingFlags } from './setting-flags.ts';
import { createTokenCommand } from './token.ts';

// On a large machine V8 lets the heap grow by 300% between collections. Less costs CPU, which only a server is short of.
setFlagsFromString(`--heap-growing-percent=${process.argv[2] === 'serve' ? 150 : 30}`);

function clientCommand(create: (connect: Connect) => Command): Command {
  const command: Command = create(() => connectAdmin(command.opts()));
  return withSettingFlags(command, clientSettings);
}

function connectAdmin(flags: Record<string, unknown>): AdminClient {
  const settings = readSettings(clientSettings, process.env, flags);
  const { url, apiKey, dataDir } = settings;
  const nodeOptions = readTlsFiles(settings, 'tls');
  const interceptors = [withApiKey(apiKey || readKeptKey(dataDir))];
  return createClient(
    AdminService,
    createConnectTransport({ baseUrl: url, httpVersion: '1.1', interceptors, nodeOptions }),
  );
}

try {
  await new Command('feedmesh')
    .description('A self-hosted feed engine')
    .addCommand(createServeCommand())
    .addCommand(createMigrateCommand())
    .addCommand(createTokenCommand())
    .addCommand(createPlanCommand())
    .addCommand(clientCommand(createImportCommand))
    .addCommand(clientCommand(createExportCommand))
    .addCommand(clientCommand(createExplainCommand))
    .addCommand(clientCommand(createVerifyCommand))
    .addCommand(clientCommand(createRebuildCommand))
    .addCommand(clientCommand(createRolloutCommand))
    .addCommand(clientCommand(createDeadLettersCommand))
    .addCommand(clientCommand(createBackupCommand))
    .addCommand(createRestoreCommand())
    .parseAsync();
} catch (error) {
  console.error(error instanceof SetupError ? `feedmesh: ${error.message}` : error);
  process.exitCode = 1;
}
