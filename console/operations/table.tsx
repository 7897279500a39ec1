import type { ComponentChildren, VNode } from 'preact';
import { Empty } from '../ui/states.tsx';

interface TableProps {
  columns: string[];
  rows: ComponentChildren[][];
  empty: string;
}

export function Table({ columns, rows, empty }: TableProps): VNode {
  if (rows.length === 0) return <Empty>{empty}</Empty>;
  return (
    <div class="table">
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column} scope="col">
                {column}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((cells, row) => (
            <tr key={row}>
              {cells.map((cell, column) => (
                <td key={columns[column]}>{cell}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
