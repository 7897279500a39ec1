import { expect, test } from 'vitest';
import { runScript } from './testing/run-script.ts';
import { scratchDirectory } from './testing/scratch.ts';

const check = async (files: Record<string, string>) => runScript('check-imports', await scratchDirectory(files));

test('accepts imports that run one way, and anything in test code', async () => {
  const result = await check({
    'services/cli/main.ts': "import '../host/serve.ts'; import '../../gen/a_pb.ts'; import 'node:fs';",
    'services/host/serve.ts': "import '../timeline/index.ts'; import '../platform/rpc/clients.ts';",
    'services/timeline/fanout/worker.ts': "import '../store/redis.ts'; import '../../hydration/items.ts';",
    'services/model/key.ts': "// import '../host/serve.ts';\nimport '../platform/bytes.ts';",
    'services/model/key.test.ts': "import '../graph/store/redis.ts'; import '../../scripts/launch.ts';",
    'services/platform/testing/stores.ts': "import '../../host/serve.ts';",
    'client/a.ts': "import './b.ts'; import '../gen/a_pb.ts'; import '../services/gateway/route-table.ts';",
    'console/ui/a.tsx': "import '../api.ts'; import '../../client/index.ts'; import '../../gen/a_pb.ts';",
  });
  expect(result).toEqual({ code: 0, output: '' });
});

test.each([
  ['platform/a.ts', "import '../model/key.ts';", 'platform may not import model'],
  ['model/a.ts', "import type { A } from '../hydration/a.ts';", 'model may not import hydration'],
  ['hydration/a.ts', "export * from '../graph/index.ts';", 'hydration may not import graph'],
  ['graph/a.ts', "export { a } from '../host/a.ts';", 'graph may not import host'],
  ['host/a.ts', "await import('../cli/main.ts');", 'host may not import cli'],
  ['model/a.ts', "type A = import('../hydration/a.ts').A;", 'model may not import hydration'],
  ['timeline/a.ts', "import '../graph/index.ts';", 'no service may import another'],
  ['host/a.ts', "import '../graph/follow.ts';", 'only its index.ts'],
  ['cli/a.ts', "import '../timeline/fanout/index.ts';", 'only its index.ts'],
  ['cli/a.ts', "import '../../scripts/launch.ts';", 'only from the layers'],
  ['cli/a.ts', "import '../../bench/main.ts';", 'only from the layers'],
  ['graph/a.ts', "import './testing/fake.ts';", 'may not import test code'],
  ['graph/a.ts', "import '/elsewhere/a.ts';", 'use a relative path'],
  ['graph/utils.ts', '', 'not utils or common'],
  ['graph/common/a.lua', '', 'not utils or common'],
  ['helpers/a.ts', '', 'in no layer'],
])('rejects services/%s holding "%s"', async (file, code, reason) => {
  const result = await check({ [`services/${file}`]: code });
  expect(result.code).toBe(1);
  expect(result.output).toContain(`services/${file}`);
  expect(result.output).toContain(reason);
});

test('names the line of every violation', async () => {
  const { output } = await check({
    'services/model/a.ts': "// →→→→→→→→\nimport '../cli/a.ts';\nimport '../host/a.ts';",
  });
  expect(output.match(/^\S+/gm)).toEqual(['services/model/a.ts:2:', 'services/model/a.ts:3:']);
});

test('keeps the server out of the client and the console, and the console out of the client', async () => {
  const files = {
    'client/a.ts': "import '../services/gateway/index.ts';",
    'client/b.ts': "import '../console/api.ts';",
    'console/a.tsx': "import type { A } from '../services/model/key.ts';\nexport const a = <p>a</p>;",
  };
  const { code, output } = await check(files);
  expect(code).toBe(1);
  expect(output.match(/^\S+(?=:1: .* may import only)/gm)).toEqual(Object.keys(files));
});
