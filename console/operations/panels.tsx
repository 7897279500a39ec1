import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { GetStatusResponse } from '../../gen/feedmesh/v1/status_pb.ts';
import { useApi } from '../api.ts';
import { useAction } from '../hooks/use-action.ts';
import { useLoad } from '../hooks/use-load.ts';
import { Explanation, type Question } from '../ui/explanation.tsx';
import { Field, Form } from '../ui/form.tsx';
import { Panel } from '../ui/panel.tsx';
import { Loading, Problem } from '../ui/states.tsx';
import { Time } from '../ui/time.tsx';
import { Table } from './table.tsx';

const LETTERS_SHOWN = 100;

interface StatusProps {
  status: GetStatusResponse;
}

export function Stores({ status }: StatusProps): VNode {
  const rows = status.stores.map(({ name, isUp, latencyMs }) => [
    name,
    <span key="state" class={isUp ? 'pill good' : 'pill bad'}>
      {isUp ? 'Up' : 'Down'}
    </span>,
    isUp ? `${latencyMs.toFixed(1)} ms` : '–',
  ]);
  return (
    <Panel title="Stores">
      <Table columns={['Store', 'State', 'Answers in']} rows={rows} empty="No store was reported." />
    </Panel>
  );
}

export function DeliveryPanel({ status: { lanes, deliveryPaused } }: StatusProps): VNode {
  const { admin } = useApi();
  const action = useAction();
  const rows = lanes.map(({ name, jobs, lagSeconds }) => [
    name,
    jobs.toLocaleString('en'),
    `${lagSeconds.toFixed(1)} s`,
  ]);
  const controls = (
    <>
      <span class={deliveryPaused ? 'pill warning' : 'pill good'} role="status">
        {deliveryPaused ? 'Paused' : 'Running'}
      </span>
      <button
        type="button"
        class="last"
        aria-busy={action.isBusy}
        onClick={() => action.run(() => admin[deliveryPaused ? 'resumeDelivery' : 'pauseDelivery']({}))}
      >
        {deliveryPaused ? 'Resume' : 'Pause'}
      </button>
    </>
  );
  return (
    <Panel title="Delivery" aside={controls}>
      <Problem text={action.error} />
      <Table columns={['Lane', 'Jobs', 'Lag']} rows={rows} empty="The queues did not answer." />
    </Panel>
  );
}

export function BigAuthors({ status }: StatusProps): VNode {
  const rows = status.bigAuthors.map(({ userId, followers, lastPulledTime }) => [
    userId,
    followers.toLocaleString('en'),
    <Time key="time" of={lastPulledTime} />,
  ]);
  return (
    <Panel title="Big authors">
      <Table
        columns={['Author', 'Followers', 'Last post']}
        rows={rows}
        empty="Nobody is pulled: every post is pushed."
      />
    </Panel>
  );
}

export function DeadLetters({ status }: StatusProps): VNode {
  const { admin } = useApi();
  const [replays, setReplays] = useState(0);
  const { value, error } = useLoad(
    () => admin.listDeadLetters({ limit: LETTERS_SHOWN }),
    [status.deadLetters, replays],
  );
  const action = useAction();
  const replay = (): Promise<void> =>
    action.run(async () => {
      await admin.replayDeadLetters({ limit: LETTERS_SHOWN });
      setReplays(replays + 1);
    });
  const total = value?.total ?? 0;
  const controls = total > 0 && (
    <>
      <span class="pill bad">{total.toLocaleString('en')}</span>
      <button type="button" class="last" aria-busy={action.isBusy} onClick={replay}>
        {total > LETTERS_SHOWN ? `Replay these ${LETTERS_SHOWN}` : 'Replay'}
      </button>
    </>
  );
  const rows = value?.deadLetters.map(({ queue, userId, postId }) => [queue, userId, postId]);
  return (
    <Panel title="Dead letters" aside={controls}>
      <Problem text={error || action.error} />
      {rows ? (
        <Table columns={['Queue', 'User', 'Post']} rows={rows} empty="No job has failed for good." />
      ) : (
        !error && <Loading />
      )}
    </Panel>
  );
}

export function ExplainPanel(): VNode {
  const [asked, setAsked] = useState<Question & { number: number }>();
  return (
    <Panel title="Why is this post (not) in this feed?" class="explain">
      <div class="stack padded">
        <Form
          class="row"
          onValues={({ userId = '', postId = '' }) => setAsked({ userId, postId, number: (asked?.number ?? 0) + 1 })}
        >
          <Field label="Reader's id" name="userId" required />
          <Field label="Post's id" name="postId" required />
          <button type="submit" class="primary">
            Explain
          </button>
        </Form>
        {asked && <Explanation key={asked.number} userId={asked.userId} postId={asked.postId} />}
      </div>
    </Panel>
  );
}
