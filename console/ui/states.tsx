import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { Pages } from '../hooks/use-pages.ts';

export function Loading(): VNode {
  return (
    <p class="loading" role="status">
      <span class="unseen-text">Loading</span>
    </p>
  );
}

export function Empty({ children }: { children: ComponentChildren }): VNode {
  return <p class="empty">{children}</p>;
}

/** Nothing, without a text. */
export function Problem({ text, onRetry }: { text: string; onRetry?(): void }): VNode | null {
  if (!text) return null;
  return (
    <p class="problem" role="alert">
      <span>{text}</span>
      {onRetry && (
        <button type="button" onClick={onRetry}>
          Try again
        </button>
      )}
    </p>
  );
}

interface ListEndProps<Row, Page> {
  pages: Pages<Row, Page>;
  empty: string;
  end?: string;
}

/** What stands below a listing. It loads the next page as it comes into view. */
export function ListEnd<Row, Page>({ pages, empty, end }: ListEndProps<Row, Page>): VNode | null {
  if (pages.error) return <Problem text={pages.error} onRetry={pages.loadMore} />;
  if (pages.isLoading) return pages.nextToken || !pages.first ? <Loading /> : null;
  if (pages.nextToken) return <More key={pages.nextToken} onReached={pages.loadMore} />;
  if (pages.rows.length === 0) return <Empty>{empty}</Empty>;
  return end ? <Empty>{end}</Empty> : null;
}

function More({ onReached }: { onReached(): void }): VNode {
  const button = useRef<HTMLButtonElement>(null);
  useEffect(() => {
    const observer = new IntersectionObserver(
      (entries) => entries.some(({ isIntersecting }) => isIntersecting) && onReached(),
      { rootMargin: '400px' },
    );
    observer.observe(button.current as HTMLButtonElement);
    return () => observer.disconnect();
  }, []);
  return (
    <button ref={button} type="button" class="more" onClick={onReached}>
      Show more
    </button>
  );
}
