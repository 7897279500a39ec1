import type { DescMethod, DescService } from '@bufbuild/protobuf';
import { Code } from '@connectrpc/connect';
import { codeToString } from '@connectrpc/connect/protocol-connect';
import type { Registry } from 'prom-client';
import { Durations, expose, exposeDurations, type Labels, type Sample } from './metrics.ts';

export const LATENCY_BOUNDS_MS: readonly number[] = [0.25, 0.5, 1, 2, 5, 10, 25, 50, 100, 250, 500, 1000, 2500];
/** gRPC's number for it, which Connect's codes leave out. */
export const OK = 0;

export class MethodTally {
  readonly byCode: number[] = Array.from({ length: Code.Unauthenticated + 1 }, () => 0);
  /** Of admitted calls. A refusal is quick, and would make an overloaded process look fast. */
  readonly latency = new Durations(LATENCY_BOUNDS_MS);

  count(code: Code | typeof OK): void {
    (this.byCode[code] as number)++;
  }
}

const createTally = (): MethodTally => new MethodTally();

/** The calls that reached this process over the network. */
export class CallMetrics {
  /** Services that this process only passes on, and whose own process counts each call too. */
  readonly forwarded = new Set<DescService>();
  private readonly tallies = new Map<DescMethod, MethodTally>();

  constructor(registry: Registry) {
    expose(registry, { name: 'feedmesh_calls_total', help: 'Calls and streams that ended.', type: 'counter' }, () =>
      [...this.tallies].flatMap(([method, { byCode }]) =>
        byCode.flatMap((calls, code): Sample[] =>
          calls > 0 || code === OK
            ? [[{ ...this.labelsOf(method), code: code === OK ? 'ok' : codeToString(code) }, calls]]
            : [],
        ),
      ),
    );
    exposeDurations(registry, { name: 'feedmesh_call_duration_seconds', help: 'How long admitted calls took.' }, () =>
      [...this.tallies]
        .filter(([method]) => method.methodKind === 'unary')
        .map(([method, { latency }]) => [this.labelsOf(method), latency]),
    );
  }

  of(method: DescMethod): MethodTally {
    return this.tallies.getOrInsertComputed(method, createTally);
  }

  /** Not `service`, which Prometheus' operator sets on every target. */
  private labelsOf({ parent, name }: DescMethod): Labels {
    return { rpc_service: parent.name, method: name, forwarded: String(this.forwarded.has(parent)) };
  }
}
