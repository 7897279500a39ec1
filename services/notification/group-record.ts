import { type Arrival, type Commenter, type Group, groupOf, isExpired } from './groups.ts';

// A stored format, packed by hand as each like of a busy account's posts decodes and encodes all its groups.
// A group is a byte each for its kind, the lengths of post and detail, and its number of arrivals; then
// `forgottenUpTo`, post, detail, the arrivals and the commenters. The high 4 bits of the arrival count's byte are the
// number of commenters. A commenter is its actor hash, its position, a length byte and its comment id.

const POSITION_BYTES = 6;
const HEAD_BYTES = 4 + POSITION_BYTES;
const ARRIVAL_BYTES = 12 + POSITION_BYTES;
const COMMENTER_HEADER_BYTES = 5 + POSITION_BYTES;

export function packGroups(groups: readonly Group[]): Buffer {
  const sizeOf = ({ post, detail, arrivals, commenters }: Group): number =>
    HEAD_BYTES +
    post.length +
    Buffer.byteLength(detail) +
    arrivals.length * ARRIVAL_BYTES +
    commenters.reduce((sum, { commentId }) => sum + COMMENTER_HEADER_BYTES + Buffer.byteLength(commentId), 0);
  const record = Buffer.alloc(groups.reduce((sum, group) => sum + sizeOf(group), 0));
  let at = 0;
  for (const { kind, post, detail, arrivals, forgottenUpTo, commenters } of groups) {
    record.set([kind, post.length, Buffer.byteLength(detail), arrivals.length | (commenters.length << 4)], at);
    at = record.writeUIntBE(forgottenUpTo, at + 4, POSITION_BYTES);
    at += record.write(post, at, 'latin1');
    if (detail) at += record.write(detail, at);
    for (const { print, stamp, position } of arrivals) {
      at = record.writeDoubleBE(stamp, record.writeUInt32BE(print, at));
      at = record.writeUIntBE(position, at, POSITION_BYTES);
    }
    for (const { actorHash, position, commentId } of commenters) {
      at = record.writeUIntBE(position, record.writeUInt32BE(actorHash, at), POSITION_BYTES);
      at = record.writeUInt8(Buffer.byteLength(commentId), at);
      at += record.write(commentId, at);
    }
  }
  return record;
}

/** Leaves out those that have expired. */
export function unpackGroups(record: Buffer | undefined): Group[] {
  const groups: Group[] = [];
  for (let at = 0; record && at < record.length;) {
    const [kind, packedCounts] = [record.readUInt8(at), record.readUInt8(at + 3)];
    const [arrivalCount, commenterCount] = [packedCounts & 0xf, packedCounts >> 4];
    const forgottenUpTo = record.readUIntBE(at + 4, POSITION_BYTES);
    const detailAt = at + HEAD_BYTES + record.readUInt8(at + 1);
    const post = record.toString('latin1', at + HEAD_BYTES, detailAt);
    at = detailAt + record.readUInt8(at + 2);
    const detail = record.toString('utf8', detailAt, at);
    const arrivals: Arrival[] = [];
    for (; arrivals.length < arrivalCount; at += ARRIVAL_BYTES) {
      const position = record.readUIntBE(at + 12, POSITION_BYTES);
      arrivals.push({ print: record.readUInt32BE(at), stamp: record.readDoubleBE(at + 4), position });
    }
    const commenters: Commenter[] = [];
    while (commenters.length < commenterCount) {
      const [actorHash, position] = [record.readUInt32BE(at), record.readUIntBE(at + 4, POSITION_BYTES)];
      const idOffset = at + COMMENTER_HEADER_BYTES;
      at = idOffset + record.readUInt8(idOffset - 1);
      commenters.push({ actorHash, position, commentId: record.toString('utf8', idOffset, at) });
    }
    groups.push(groupOf({ kind, post, detail }, arrivals, forgottenUpTo, commenters));
  }
  return groups.filter((group) => !isExpired(group));
}
