// A recommender as a process of its own. Its parent sends a conduct, is sent the port, and may then send others.
import { create, fromBinary, toBinary } from '@bufbuild/protobuf';
import grpc from '@grpc/grpc-js';
import { RecommenderService } from '../../../../gen/feedmesh/v1/recommender_pb.ts';
import { asBuffer } from '../../../../services/platform/bytes.ts';
import { LOOPBACK, pathOf } from '../../../load/client.ts';

/** An answer names `postIds`, and then the last candidates up to the limit. */
export type Conduct = { does: 'answer'; postIds: string[] } | { does: 'hang' } | { does: 'fail' };

const { recommend } = RecommenderService.method;
const server = new grpc.Server({ 'grpc.enable_channelz': 0 });
let conduct: Conduct;

const handler: grpc.handleUnaryCall<Buffer, string[]> = (call, respond) => {
  if (conduct.does === 'hang') return;
  if (conduct.does === 'fail') return respond({ code: grpc.status.INTERNAL, details: 'failing as told' });
  const { candidateIds, limit } = fromBinary(recommend.input, call.request);
  respond(null, [...conduct.postIds, ...candidateIds.reverse()].slice(0, limit));
};
const encode = (postIds: string[]): Buffer =>
  asBuffer(toBinary(recommend.output, create(recommend.output, { postIds })));
server.register(pathOf(recommend), handler, encode, (bytes) => bytes, 'unary');

const listening = new Promise<number>((resolve, reject) =>
  server.bindAsync(`${LOOPBACK}:0`, grpc.ServerCredentials.createInsecure(), (error, port) =>
    error ? reject(error) : resolve(port),
  ),
);
process.on('disconnect', () => process.exit());
process.on('message', async (given: Conduct) => {
  conduct = given;
  process.send?.(await listening);
});
