import type { MessageInitShape } from '@bufbuild/protobuf';
import type {
  EraseSomeRequest,
  ExportRecordsRequest,
  ImportRecordsRequest,
} from '../../gen/feedmesh/internal/v1/maintenance_pb.ts';
import type { Record, RecordSchema } from '../../gen/feedmesh/v1/record_pb.ts';
import type { Section } from '../platform/sections.ts';
import type { LoadTally } from './load-tally.ts';

export type RecordInit = MessageInitShape<typeof RecordSchema>;

/** What every owner of users' data does for Admin. All of it is safe to repeat. */
export interface Maintainer {
  /** `loadId` is empty outside a bulk load. */
  import(records: Record[], loadId: string): Promise<LoadTally>;
  /** One user's records, or all. */
  export(userId: string | undefined): Section<RecordInit>;
  erase(userId: string): Section<never>;
}

interface MaintenanceHandlers {
  importRecords(request: ImportRecordsRequest): Promise<{ outcome: LoadTally['outcome'] }>;
  exportRecords(request: ExportRecordsRequest): Promise<{ records: RecordInit[]; cursor: Uint8Array }>;
  eraseSome(request: EraseSomeRequest): Promise<{ cursor: Uint8Array }>;
}

export function maintenanceHandlers(maintainer: Maintainer): MaintenanceHandlers {
  return {
    importRecords: async ({ records, loadId }) => ({ outcome: (await maintainer.import(records, loadId)).outcome }),
    async exportRecords({ userId, cursor }) {
      const step = await maintainer.export(userId || undefined)(cursor);
      return { records: step.items, cursor: step.cursor };
    },
    eraseSome: ({ userId, cursor }) => maintainer.erase(userId)(cursor),
  };
}
