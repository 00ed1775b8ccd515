import * as Plot from "@observablehq/plot";
import { chart, gridAxis, legend, lineKey, mark, type Spot, symbol, valueAxis } from "../chart";
import type { Metric } from "../data";
import { type Child, section } from "../dom";
import { bounds, metrics, tailOf } from "../format";
import { budgetLines, type Limit, limitsOn } from "../limits";
import {
  choose,
  type Context,
  decidingMetric,
  metricsOf,
  nounOf,
  ownResults,
  waitMetric,
} from "../state";

// A log scale for percentiles: p90, p99 and p99.9 are equally far apart.
const stretch = (percent: number) => -Math.log10(1 - percent / 100);

function curveOf({ page }: Context, series: Context["shown"][number], metric: Metric) {
  const { result, view, slot, colour } = series;
  const style = metrics[metric];
  const whiskers = ([50, 95, 99] as const).flatMap((percent) => {
    const { key, slowEnd } = tailOf(metric, percent);
    const interval = result[metric].intervals[key];
    return interval[slowEnd] === null
      ? []
      : [{ percent, x: stretch(percent), y: result[metric][key], interval }];
  });
  const sure = Math.max(-1, ...whiskers.map(({ percent }) => percent));
  // Percentiles above p99 have no interval, so one is trusted only if ten requests lie beyond it.
  const isSure = (percent: number) =>
    percent <= sure || (sure === 99 && result[metric].n * (100 - percent) >= 1e3);
  const points = view.curves[metric]
    .map((y, i) => ({ percent: page.curve_percents[i] ?? 0, y }))
    .map((point) => ({ ...point, x: stretch(point.percent) }));
  const solid = points.filter(({ percent }) => isSure(percent));
  const line = { x: "x", y: "y", stroke: colour };
  return {
    points,
    doubtful: solid.length < points.length,
    values: [...points.map(({ y }) => y), ...whiskers.flatMap(({ interval }) => interval)],
    marks: [
      Plot.line(solid, { ...line, strokeWidth: 2.2 }),
      Plot.line(points.slice(Math.max(solid.length - 1, 0)), {
        ...line,
        strokeWidth: 1.8,
        strokeDasharray: "1 5",
      }),
      Plot.ruleX(whiskers, {
        x: "x",
        y1: ({ interval, y }: (typeof whiskers)[number]) => interval[0] ?? y,
        y2: ({ interval, y }: (typeof whiskers)[number]) => interval[1] ?? y,
        stroke: colour,
        strokeWidth: 7,
        strokeOpacity: 0.3,
      }),
      Plot.dot(whiskers.length > 0 ? whiskers : points.filter(({ percent }) => percent === 50), {
        x: "x",
        y: "y",
        fill: colour,
        stroke: "var(--card)",
        symbol: symbol(slot),
        r: 5,
      }),
    ],
    spots: points.map(({ x, y, percent }): Spot => {
      const interval = whiskers.find((whisker) => whisker.percent === percent)?.interval;
      const doubt = interval ? [`95% interval: ${bounds(interval, style.figure)}`] : [];
      return {
        x,
        y,
        lines: [
          view.label,
          `${percent === 0 ? "Best" : `p${percent}`}: ${style.figure(y)}`,
          ...(isSure(percent) ? doubt : ["Too few requests to be sure"]),
        ],
      };
    }),
  };
}

export function curves(context: Context): Child {
  const { shown } = context;
  const all = ownResults(context);
  const noun = nounOf(context);
  const options = metricsOf(all);
  const [metric, control] = choose(
    context,
    "curve-metric",
    "Figure",
    options.map((each) => [each, metrics[each].title]),
    decidingMetric(context) ?? waitMetric(all),
  );
  if (!metric) return null;
  const style = metrics[metric];
  const drawn = shown.map((series) => curveOf(context, series, metric));
  const limits = limitsOn(metric, shown);
  const last = Math.max(
    95,
    ...drawn.flatMap(({ points }) => points.map(({ percent }) => percent)),
    ...limits.map(({ percentile }) => percentile),
  );
  const side = metric === "tps" ? "above" : "below";
  return section(
    "curves",
    `From the typical ${noun} to the tail`,
    `The figure that each share of successful ${noun}s reached.${limits.length > 0 ? ` To pass, a curve must run ${side} its ring; failures count against it too.` : ""}`,
    control,
    chart("curves", `${style.title} by percentile`, (width) => {
      const ticks = (
        width < 520 && last > 99
          ? [0, 50, 95, 99, 99.9, 99.99]
          : [0, 50, 75, 90, 95, 99, 99.9, 99.99]
      ).filter((percent) => percent <= last);
      return {
        x: {
          domain: [0, stretch(last) * 1.02],
          ticks: ticks.map(stretch),
          tickFormat: (_: number, i: number) =>
            i === 0 ? (width < 520 && last > 99 ? "" : "best") : `p${ticks[i] ?? ""}`,
          ...gridAxis,
        },
        y: valueAxis(
          [...drawn.flatMap(({ values }) => values), ...limits.map(({ value }) => value)],
          style.tick,
        ),
        marginBottom: 26,
        color: { type: "identity" },
        marks: [
          budgetLines(limits, style.tick, width),
          Plot.dot(limits, {
            x: ({ percentile }: Limit) => stretch(percentile),
            y: "value",
            r: 6,
            stroke: "colour",
            strokeWidth: 2,
            fill: "var(--card)",
          }),
          drawn.map(({ marks }) => marks),
        ],
        spots: drawn.flatMap(({ spots }) => spots),
      };
    }),
    legend([
      ...shown.map((series): [Child, string] => [mark(series), series.view.label]),
      [lineKey("whisker"), "95% interval"],
      drawn.some(({ doubtful }) => doubtful) && [lineKey("dotted"), "too few requests to be sure"],
    ]),
  );
}
