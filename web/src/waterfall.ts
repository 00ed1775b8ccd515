// The stages of one task or turn, each on a row of its own.
import * as Plot from "@observablehq/plot";
import { chart, colour, timeAxis } from "./chart";
import type { Stage, Turn } from "./data";
import type { Child } from "./dom";
import { ms } from "./format";

export const mostRows = 60;

function describe(stage: Stage, onPath: number | undefined): string[] {
  const lines = [stage.name, `${ms(stage.ms)}, from ${ms(stage.start_ms)}`];
  if (stage.queue_ms) lines.push(`Queued for ${ms(stage.queue_ms)}`);
  if (stage.ttft_ms !== null && stage.ttft_ms < stage.ms)
    lines.push(`First output after ${ms(stage.ttft_ms)}`);
  if (stage.status !== null && stage.status !== "ok") lines.push(stage.status.replace("_", " "));
  if (onPath !== undefined)
    lines.push(onPath > 0 ? `${ms(onPath)} on the critical path` : "Not on the critical path");
  return lines;
}

interface Look {
  id: string;
  name: string;
  /** The right edge. Stages are cut off there. */
  end: number;
  slotOf: (stage: Stage) => number;
  /** With it, the solid part of a stage is that on the path. Without, it follows the first output. */
  turn?: Turn;
}

export function waterfall(stages: Stage[], { id, name, end, slotOf, turn }: Look): Child {
  const path = turn?.path ?? [];
  const rows = stages.slice(0, mostRows).map((stage, y) => ({
    ...stage,
    y,
    end: stage.start_ms + stage.ms,
    fill: colour(slotOf(stage)),
    label: stage.name.length > 16 ? `${stage.name.slice(0, 15)}…` : stage.name,
    onPath: turn && path.reduce((sum, [place, , size]) => sum + (place === y ? size : 0), 0),
  }));
  const solid = turn
    ? path.flatMap(([place, from, size]) => {
        const row = rows[place];
        return row ? [{ ...row, from, end: from + size }] : [];
      })
    : rows.map((row) => {
        const streamed = row.ttft_ms !== null && row.ttft_ms < row.ms;
        return { ...row, from: row.start_ms + (streamed ? (row.ttft_ms ?? 0) : 0) };
      });
  const failed = rows.filter(({ status }) => status !== null && status !== "ok");
  const bar = { y: "y", x2: "end", fill: "fill", insetRight: -1 };
  return chart(id, name, (width) => ({
    height: 40 + 26 * rows.length,
    marginTop: 6,
    marginBottom: 28,
    marginLeft: 16 + 7 * Math.max(...rows.map(({ label }) => label.length)),
    x: { ...timeAxis(end * 1.02, width / 130), clamp: true },
    y: {
      type: "band",
      domain: rows.map(({ y }) => y),
      tickFormat: (y: number) => rows[y]?.label ?? "",
      label: null,
      tickSize: 0,
      padding: 0.3,
    },
    color: { type: "identity" },
    marks: [
      Plot.barX(rows, { ...bar, x1: "start_ms", fillOpacity: 0.3 }),
      Plot.barX(solid, { ...bar, x1: "from", ariaLabel: () => (turn ? "critical path" : null) }),
      turn && Plot.ruleX([turn.wait_ms], { stroke: "var(--text)", strokeDasharray: "4 3" }),
      Plot.dot(failed, {
        y: "y",
        x: "end",
        symbol: "times",
        r: 6,
        stroke: "var(--bad)",
        strokeWidth: 2.5,
      }),
    ],
    spots: rows.map((row) => ({
      x: (row.start_ms + Math.min(row.end, end)) / 2,
      y: row.y,
      lines: describe(row, row.onPath),
    })),
  }));
}
