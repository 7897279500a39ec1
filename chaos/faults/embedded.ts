import { setTimeout as sleep } from 'node:timers/promises';
import { AdminService } from '../../gen/feedmesh/v1/admin_pb.ts';
import { run } from '../../scripts/stack/run.ts';
import { Caller } from '../load/caller.ts';
import { type Fault, OUTAGE_MS } from './fault.ts';

/** No root or mount is needed, but the error is EFBIG where a full disk's is ENOSPC, and overwriting fails too. */
export const diskFull: Fault = {
  name: 'embedded.disk-full',
  async inject({ fleet }, trial) {
    const { pid } = fleet.first('publish').process;
    const limitFiles = (bytes: string): Promise<string> => run('prlimit', [`--pid=${pid}`, `--fsize=${bytes}:`]);
    const known = trial.caller.calls.length;
    await limitFiles('0');
    await sleep(OUTAGE_MS);
    const failed = trial.caller.calls.slice(known).filter(({ attempts }) => attempts[0]?.error);
    await limitFiles('unlimited');
    const reads = failed.filter(({ method }) => method.startsWith('Get')).length;
    trial.expect(failed.length > reads, 'writes failed');
    const outcome = `${failed.length - reads} writes and ${reads} reads failed`;
    return `every write to a file was refused for ${OUTAGE_MS / 1000} s (prlimit --fsize=0, so EFBIG); ${outcome}`;
  },
};

/** Not a fault to survive: it shows that the checker can fail. */
export const plantedBug: Fault = {
  name: 'planted-bug',
  async inject({ fleet }, trial) {
    const operator = new Caller(fleet);
    await fleet.first('timeline').order({ kind: 'forget undelivered posts' });
    await operator.demand(AdminService.method.pauseDelivery, {});
    await trial.answers(300);
    await operator.demand(AdminService.method.resumeDelivery, {});
    return 'Timeline was made to overlook posts that are still being delivered, and delivery was paused';
  },
};
