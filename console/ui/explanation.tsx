import type { VNode } from 'preact';
import { Delivery, Verdict } from '../../gen/feedmesh/v1/operations_pb.ts';
import { useApi } from '../api.ts';
import { useLoad } from '../hooks/use-load.ts';
import { Loading, Problem } from './states.tsx';

export interface Question {
  userId: string;
  postId: string;
}

/** Why a post is or is not in a home timeline. */
export function Explanation({ userId, postId }: Question): VNode {
  const { admin } = useApi();
  const { value, error } = useLoad(() => admin.explain({ userId, postId }), [userId, postId]);
  if (!value) return error ? <Problem text={error} /> : <Loading />;
  const facts = {
    Reader: userId,
    Post: postId,
    Verdict: Verdict[value.verdict],
    Delivery: value.inFeed && Delivery[value.delivery],
    'Reposted by': value.repostedBy,
  };
  return (
    <div class="stack" role="status">
      <p>
        <span class={value.inFeed ? 'pill good' : 'pill warning'}>
          {value.inFeed ? 'In the home feed' : 'Not in the home feed'}
        </span>
      </p>
      <p>{value.explanation}</p>
      <dl class="facts">
        {Object.entries(facts)
          .filter(([, fact]) => fact)
          .map(([name, fact]) => (
            <div key={name}>
              <dt>{name}</dt>
              <dd>
                <code>{fact}</code>
              </dd>
            </div>
          ))}
      </dl>
    </div>
  );
}
