// Plain JavaScript, because it is what compiles the rest. Arguments go to tsc.
// It updates dist/ in place, so that a server or a test running from there is not left without files.
import { spawnSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import { globSync } from 'tinyglobby';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

const CONSOLE_FILES = 'services/gateway/console-files';

function copyAssets() {
  for (const asset of globSync('services/**/*.{lua,cql,sql}', { ignore: ['**/testing/**'] })) {
    const copy = `dist/${asset}`;
    if (!existsSync(copy) || !readFileSync(copy).equals(readFileSync(asset))) cpSync(asset, copy);
  }
}

function bundleConsole() {
  const { outputFiles } = buildSync({
    entryPoints: [
      { in: 'console/main.tsx', out: 'console' },
      { in: 'console/styles/console.css', out: 'console' },
      'console/index.html',
      'console/icon.svg',
    ],
    loader: { '.html': 'copy', '.svg': 'copy' },
    outdir: `dist/${CONSOLE_FILES}`,
    bundle: true,
    minify: true,
    format: 'esm',
    target: ['chrome123', 'firefox120', 'safari17.5'],
    banner: { js: '/*! Includes Preact and uPlot (MIT), and Connect and Protobuf-ES (Apache-2.0, BSD-3-Clause). */' },
    write: false,
  });
  mkdirSync(`dist/${CONSOLE_FILES}`, { recursive: true });
  for (const { path, contents } of outputFiles) {
    if (existsSync(path) && readFileSync(path).equals(contents)) continue;
    // Renamed into place, so that no server reads half a file.
    writeFileSync(`${path}.${process.pid}`, contents);
    renameSync(`${path}.${process.pid}`, path);
  }
}

// A renamed migration left behind in dist/ would be run.
function removeOrphans() {
  for (const output of globSync('**', { cwd: 'dist', ignore: [`${CONSOLE_FILES}/**`] })) {
    const sources = [output, output.replace(/\.(js|js\.map|d\.ts)$/, '.ts')];
    if (!sources.some((source) => existsSync(source))) rmSync(`dist/${output}`, { force: true });
  }
}

const { status } = spawnSync('node_modules/.bin/tsc', process.argv.slice(2), { stdio: 'inherit' });
copyAssets();
removeOrphans();
bundleConsole();
process.exitCode = status ?? 1;
