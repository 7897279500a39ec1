import type { DescMessage, DescMethod, DescMethodUnary, MessageInitShape, MessageShape } from '@bufbuild/protobuf';

/** A call that takes longer fails the run, so that a stalled server cannot hang it. */
export const CALL_TIMEOUT_MS = 300_000;
/** Clients take a port and no host: load goes nowhere else. */
export const LOOPBACK = '127.0.0.1';

export interface Client {
  call<Input extends DescMessage, Output extends DescMessage>(
    method: DescMethodUnary<Input, Output>,
    request: MessageInitShape<Input>,
  ): Promise<MessageShape<Output>>;
  close(): void;
}

export function pathOf(method: DescMethod): string {
  return `/${method.parent.typeName}/${method.name}`;
}
