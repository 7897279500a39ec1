import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import uPlot from 'uplot';
import { Panel } from '../ui/panel.tsx';
import type { Sample } from './samples.ts';

const HEIGHT = 170;
const COLOURS = 6;
const MIN_SECONDS = 60;
const FONT = '12px Inter, system-ui, sans-serif';

export interface Line {
  label: string;
  read(sample: Sample): number | null;
}

interface ChartProps {
  title: string;
  unit: string;
  lines: Line[];
  samples: Sample[];
  /** The axis reaches at least so far, so that noise does not look like news. */
  ceiling: number;
}

const number = new Intl.NumberFormat('en', { maximumSignificantDigits: 3, notation: 'compact' });
const colourOf = (index: number): string => `var(--series-${(index % COLOURS) + 1})`;

/** The legend has the latest values, or those under the pointer, and is what a screen reader gets. */
export function Chart(props: ChartProps): VNode {
  const { title, unit, lines, samples } = props;
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | undefined>(undefined);
  const [pointedAt, setPointedAt] = useState<number>();

  useEffect(() => {
    const element = box.current as HTMLDivElement;
    const made = new uPlot(optionsFor(props, element, setPointedAt), [[], ...lines.map(() => [])], element);
    const observer = new ResizeObserver(() => {
      if (element.clientWidth > 0) made.setSize({ width: element.clientWidth, height: HEIGHT });
    });
    observer.observe(element);
    plot.current = made;
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [lines.length]);

  useEffect(() => {
    plot.current?.setData([samples.map(({ seconds }) => seconds), ...lines.map(({ read }) => samples.map(read))]);
  }, [samples, lines.length]);

  const shown = samples.at(pointedAt ?? -1);
  return (
    <Panel title={title} class="chart">
      <dl class="legend padded">
        {lines.map(({ label, read }, index) => {
          const value = shown ? read(shown) : null;
          return (
            <div key={label} style={{ '--colour': colourOf(index) }}>
              <dt>{label}</dt>
              <dd>{value === null ? '–' : `${number.format(value)}${unit}`}</dd>
            </div>
          );
        })}
      </dl>
      <div ref={box} class="plot" aria-hidden="true" />
    </Panel>
  );
}

function optionsFor(
  { lines, ceiling }: ChartProps,
  element: HTMLElement,
  onPoint: (index?: number) => void,
): uPlot.Options {
  // A canvas knows no variables. Resolved at each drawing, they follow a change between light and dark.
  const paint = (colour: string) => (): string => {
    element.style.color = colour;
    return getComputedStyle(element).color;
  };
  const axis = { font: FONT, stroke: paint('var(--muted)'), ticks: { show: false } };
  return {
    width: element.clientWidth,
    height: HEIGHT,
    padding: [8, 28, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false } },
    hooks: { setCursor: [({ cursor }) => onPoint(cursor.idx ?? undefined)] },
    scales: {
      x: {
        range: ({ data: [times] }) => {
          const last = times[times.length - 1] ?? Date.now() / 1000;
          return [Math.min(times[0] ?? last, last - MIN_SECONDS), last];
        },
      },
      y: { range: (_, __, max) => [0, max > ceiling ? max * 1.1 : ceiling] },
    },
    axes: [
      {
        ...axis,
        size: 30,
        space: 90,
        grid: { show: false },
        values: (_, ticks) => ticks.map((seconds) => new Date(seconds * 1000).toLocaleTimeString('en-GB')),
      },
      {
        ...axis,
        size: 48,
        grid: { stroke: paint('var(--line)'), width: 1 },
        values: (_, ticks) => ticks.map(number.format),
      },
    ],
    series: [
      {},
      ...lines.map((_, index) => ({
        stroke: paint(colourOf(index)),
        fill: lines.length === 1 ? paint('var(--accent-wash)') : undefined,
        width: 2,
        points: { show: false, size: 5, fill: paint(colourOf(index)), filter: lonePoints },
      })),
    ],
  };
}

/** A value between two gaps has no line, so it gets a dot. */
function lonePoints({ data }: uPlot, series: number): number[] {
  const values = [...(data[series] ?? [])];
  const isGap = (index: number): boolean => typeof values[index] !== 'number';
  return [...values.keys()].filter((index) => !isGap(index) && isGap(index - 1) && isGap(index + 1));
}
