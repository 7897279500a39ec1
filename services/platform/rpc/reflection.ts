import { type DescFile, type DescService, fromBinary, toBinary } from '@bufbuild/protobuf';
import { type FileDescriptorProto, FileDescriptorProtoSchema } from '@bufbuild/protobuf/wkt';
import type grpc from '@grpc/grpc-js';
import { ReflectionService } from '@grpc/reflection';
import { service as healthService } from 'grpc-health-check';
import { file_feedmesh_v1_error } from '../../../gen/feedmesh/v1/error_pb.ts';
import { asBuffer } from '../bytes.ts';

/** Describes these services, the errors' details and the health check to tools such as grpcurl. */
export function addReflection(server: grpc.Server, services: readonly DescService[]): void {
  const files = withImports([file_feedmesh_v1_error, ...services.map(({ file }) => file)]).map(({ proto }) => proto);
  const fileDescriptorProtos = [...files, healthFile()].map((file) =>
    asBuffer(toBinary(FileDescriptorProtoSchema, file)),
  );
  const format = 'Protocol Buffer 3 EnumDescriptorProto';
  new ReflectionService({ feedmesh: { format, type: {}, fileDescriptorProtos } }).addToServer(server);
}

function withImports(files: DescFile[]): DescFile[] {
  return [...new Set(files.flatMap((file) => [file, ...withImports(file.dependencies)]))];
}

/** Without `List`: the library describes its map wrongly, and clients then refuse the whole file. */
function healthFile(): FileDescriptorProto {
  const { requestType } = healthService.Check as unknown as { requestType: { fileDescriptorProtos: [Buffer] } };
  const file = fromBinary(FileDescriptorProtoSchema, requestType.fileDescriptorProtos[0]);
  file.messageType = file.messageType.filter(({ name }) => !name.startsWith('HealthList'));
  for (const service of file.service) service.method = service.method.filter(({ name }) => name !== 'List');
  return file;
}
