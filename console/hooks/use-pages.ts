import { useEffect, useRef, useState } from 'preact/hooks';
import { describeError } from '../api.ts';

interface State<Row, Page> {
  rows: Row[];
  /** Undefined until it has come. */
  first?: Page;
  nextToken: string;
  isLoading: boolean;
  error: string;
}

export interface Pages<Row, Page> extends State<Row, Page> {
  /** Loads the next page, or the one that failed. */
  loadMore(): void;
  /** Starts again from the top. The old rows stay until the new ones come. */
  reload(): void;
  change(edit: (rows: Row[]) => Row[]): void;
}

/** A listing that grows a page at a time. A row whose key is there already is left out. */
export function usePages<Row, Page extends { nextPageToken: string }>(
  load: (pageToken: string) => Promise<Page>,
  rowsOf: (page: Page) => Row[],
  keyOf: (row: Row) => string,
): Pages<Row, Page> {
  const [state, setState] = useState<State<Row, Page>>({ rows: [], nextToken: '', isLoading: true, error: '' });
  const latestAsk = useRef(0);

  async function ask(token: string): Promise<void> {
    const number = ++latestAsk.current;
    setState((old) => ({ ...old, nextToken: token, isLoading: true, error: '' }));
    try {
      const page = await load(token);
      if (number !== latestAsk.current) return;
      setState(({ rows, first }) => ({
        rows: uniqueBy([...(token ? rows : []), ...rowsOf(page)], keyOf),
        first: token ? first : page,
        nextToken: page.nextPageToken,
        isLoading: false,
        error: '',
      }));
    } catch (thrown) {
      if (number === latestAsk.current) setState((old) => ({ ...old, isLoading: false, error: describeError(thrown) }));
    }
  }

  useEffect(() => void ask(''), []);
  return {
    ...state,
    loadMore: () => void ask(state.nextToken),
    reload: () => void ask(''),
    change: (edit) => setState((old) => ({ ...old, rows: uniqueBy(edit(old.rows), keyOf) })),
  };
}

function uniqueBy<Row>(rows: Row[], keyOf: (row: Row) => string): Row[] {
  const keys = new Set<string>();
  return rows.filter((row) => !keys.has(keyOf(row)) && keys.add(keyOf(row)));
}
