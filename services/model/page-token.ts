import { fromBinary, type MessageInitShape } from '@bufbuild/protobuf';
import { WireType } from '@bufbuild/protobuf/wire';
import { type PageToken, PageTokenSchema } from '../../gen/feedmesh/internal/v1/page_token_pb.ts';
import { ErrorReason } from '../../gen/feedmesh/v1/error_pb.ts';
import { hashOf } from '../platform/bytes.ts';
import { Failure } from '../platform/errors.ts';
import type { TokenCipher } from '../platform/token-cipher/token-cipher.ts';
import type { PageLimits } from './fields.ts';
import { encodeUint32, encodeWire, type Wire } from './wire.ts';

const PLAINTEXT_PREFIX = 'P';
const ENCRYPTED_PREFIX = 'S';
const MAX_TOKEN_LENGTH = 20_480;
const QUERY_HASH_TAG = String.fromCharCode((PageTokenSchema.field.queryHash.number << 3) | WireType.Bit32);

type Position = PageToken['position'];
type PositionInit = NonNullable<MessageInitShape<typeof PageTokenSchema>['position']>;
type PositionValue<Case> = Extract<Position, { case: Case }>['value'];

export interface PagingOptions {
  limits: PageLimits;
  tokenCipher: TokenCipher;
}

/** Writes and reads the tokens of one query. */
export class PageTokens {
  private readonly query: string[];

  /** `query` names the call and each field that selects its results. */
  constructor(
    private readonly cipher: TokenCipher,
    ...query: string[]
  ) {
    this.query = query;
  }

  /**
   * Encrypts `position`, which may be that of an entry that is hidden from the caller, and authenticates it, since
   * forged positions would allow a binary search for such an entry. The token reveals the encoded length.
   */
  write(position: PositionInit | Wire): string {
    return (
      ENCRYPTED_PREFIX + this.cipher.encrypt(this.encode(position), JSON.stringify(this.query)).toString('base64url')
    );
  }

  /** Saves a tenth of a page's CPU time. Callers can read and forge the token, so `position` must reveal nothing. */
  writePlaintext(position: PositionInit | Wire): string {
    return PLAINTEXT_PREFIX + this.encode(position).toString('base64url');
  }

  /** Throws unless `token` has a position of `expectedCase`, and is encrypted or satisfies `mayBePlaintext`. */
  read<Case extends Position['case']>(
    token: string,
    expectedCase: Case,
    { mayBePlaintext, field }: { mayBePlaintext?(value: PositionValue<Case>): boolean; field?: string } = {},
  ): PositionValue<Case> {
    const position = this.decode(token);
    const value = position?.value as PositionValue<Case>;
    if (position?.case === expectedCase && (token.startsWith(ENCRYPTED_PREFIX) || mayBePlaintext?.(value)))
      return value;
    throw invalidToken(field);
  }

  /** Whether `token` is an encrypted token of this query, with a position of `expectedCase`. */
  isEncrypted(token: string, expectedCase: Position['case']): boolean {
    return token.startsWith(ENCRYPTED_PREFIX) && this.decode(token)?.case === expectedCase;
  }

  /** A string is an encoded PageToken with only its position. */
  private encode(position: PositionInit | Wire): Buffer {
    const encodedPosition = typeof position === 'string' ? position : encodeWire(PageTokenSchema, { position });
    return Buffer.from(QUERY_HASH_TAG + encodeUint32(hashOf(this.query)) + encodedPosition, 'latin1');
  }

  private decode(token: string): Position | undefined {
    if (token.length > MAX_TOKEN_LENGTH || !/^[PS][\w-]+$/.test(token)) return undefined;
    const bytes = Buffer.from(token.slice(1), 'base64url');
    const encoded = token.startsWith(ENCRYPTED_PREFIX) ? this.cipher.decrypt(bytes, JSON.stringify(this.query)) : bytes;
    try {
      const message = encoded && fromBinary(PageTokenSchema, encoded);
      return message?.queryHash === hashOf(this.query) >>> 0 && !message.$unknown ? message.position : undefined;
    } catch {
      return undefined;
    }
  }
}

export function invalidToken(field = 'page_token'): Failure {
  const message = `${field} is damaged, belongs to another query or was issued by an earlier version; start again without it`;
  return new Failure(ErrorReason.INVALID_PAGE_TOKEN, message, field);
}
