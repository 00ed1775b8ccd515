import * as Plot from "@observablehq/plot";
import { chart, gridAxis, logScale } from "./chart";
import type { Interval, Tone } from "./data";
import { short } from "./format";

export interface RatioRow {
  title: string;
  ratio: number;
  interval: Interval;
  /** A row whose tone is "unsure" gets a hollow dot. */
  tone: Tone;
  lines: string[];
}

/** A row for each ratio, with its interval, on a log scale. The tolerance around 1 is shaded. */
export function ratioChart(
  id: string,
  name: string,
  rows: RatioRow[],
  tolerance: number,
): HTMLElement {
  const ends = rows.flatMap((row) => [row.ratio, ...row.interval.flatMap((end) => end ?? [])]);
  const low = Math.min(...ends, 1 - 2 * Math.min(tolerance, 0.4), 0.9) / 1.05;
  const high = Math.max(...ends, 1 + 2 * tolerance, 1.1) * 1.05;
  const tint = ({ tone }: RatioRow) =>
    tone === "good" || tone === "bad" ? `var(--${tone})` : "var(--soft)";
  return chart(id, name, (width) => {
    const longest = Math.max(...rows.map(({ title }) => title.length));
    const marginLeft = Math.max(156, Math.min(7 * longest, width / 2));
    const ticks = [1];
    for (const tick of [0.5, 2, 0.1, 10, 0.2, 5, 0.8, 1.25, 1.5, 3, 0.9, 1.1, 0.01, 100]) {
      const room = (other: number) =>
        (Math.abs(Math.log(tick / other)) / Math.log(high / low)) * (width - marginLeft - 24) > 44;
      if (tick > low && tick < high && ticks.every(room)) ticks.push(tick);
    }
    const fits = Math.floor(marginLeft / 6.5);
    return {
      height: 40 + 24 * rows.length,
      marginLeft,
      marginTop: 4,
      marginBottom: 28,
      x: {
        ...logScale(low),
        domain: [low, high],
        ticks,
        tickFormat: (tick: number) => `${short(tick)}×`,
        ...gridAxis,
      },
      y: {
        type: "band",
        domain: rows.map(({ title }) => title),
        tickFormat: (title: string) =>
          title.length > fits ? `${title.slice(0, fits - 1)}…` : title,
        label: null,
        tickSize: 0,
      },
      color: { type: "identity" },
      marks: [
        Plot.rectX([0], {
          x1: () => Math.max(1 - tolerance, low),
          x2: () => 1 + tolerance,
          fill: "var(--soft)",
          fillOpacity: 0.14,
        }),
        Plot.ruleX([1], { stroke: "var(--soft)" }),
        Plot.ruleY(rows, {
          y: "title",
          x1: (row: RatioRow) => row.interval[0] ?? low,
          x2: (row: RatioRow) => row.interval[1] ?? high,
          stroke: tint,
          strokeWidth: 2.5,
          strokeOpacity: 0.7,
        }),
        Plot.dot(rows, {
          y: "title",
          x: "ratio",
          r: 5,
          stroke: tint,
          fill: (row: RatioRow) => (row.tone === "unsure" ? "var(--card)" : tint(row)),
        }),
      ],
      spots: rows.map(({ ratio, title, lines }) => ({ x: ratio, y: title, lines })),
    };
  });
}
