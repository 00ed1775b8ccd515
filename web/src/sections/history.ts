import * as Plot from "@observablehq/plot";
import { chart, legend, lineKey, mark, symbol, valueAxis } from "../chart";
import type { Metric } from "../data";
import { type Child, h, note, section } from "../dom";
import { count, countOf, metrics, moment, or, shortMs } from "../format";
import { budgetLines, limitsOn } from "../limits";
import { choose, type Context, decidingMetric, metricsOf, nounOf, ownResults } from "../state";

type Shown = Context["shown"][number];

const figures = ["ttfo_ms", "total_ms", "tps"] as const;
type Figure = (typeof figures)[number];

/** This chart has only three metrics. For any metric, this gives the closest of them. */
const nearest: Record<Metric, Figure> = {
  ttft_ms: "ttfo_ms",
  ttfo_ms: "ttfo_ms",
  total_ms: "total_ms",
  task_ms: "total_ms",
  max_gap_ms: "total_ms",
  stall_ms: "total_ms",
  tps: "tps",
  tpot_ms: "tps",
};

function pointsOf(series: Shown, figure: Figure, origin: number) {
  const { view, slot, colour } = series;
  let stretch = 0;
  const periods = view.periods.map(([index, requests, failed, , ttfo_ms, total_ms, tps], i) => {
    // Break the line at periods with no requests.
    if (index - (view.periods[i - 1]?.[0] ?? index) > 1) stretch++;
    const [, p50, p95] = { ttfo_ms, total_ms, tps }[figure];
    const from = index * view.period_ms;
    const x = Math.min(Math.max(from + view.period_ms / 2, view.from), view.to) - origin;
    return { x, from, stretch, requests, failed, p50, p95 };
  });
  const dots = view.dots.flatMap(([at, status, , ttfo_ms, total_ms, , , tps]) =>
    status === "ok" ? [{ at, x: at - origin, y: { ttfo_ms, total_ms, tps }[figure] }] : [],
  );
  const failures = view.dots.flatMap(([at, status]) =>
    status === "ok" || status === "cancelled" ? [] : [{ at, x: at - origin, status }],
  );
  return { series, view, slot, colour, periods, dots, failures };
}

export function history(context: Context): Child {
  const dated = context.shown.filter(({ view }) => view.periods.length > 0);
  if (dated.length === 0) return null;
  const own = ownResults(context);
  const present = metricsOf(own).map((metric) => nearest[metric]);
  const noun = nounOf(context);
  const title = `${noun.charAt(0).toUpperCase()}${noun.slice(1)}s over time`;
  const [which = "ttfo_ms", control] = choose(
    context,
    "history-metric",
    "Figure",
    figures.filter((each) => present.includes(each)).map((each) => [each, metrics[each].title]),
    nearest[decidingMetric(context) ?? "ttfo_ms"],
  );
  const { figure, tick } = metrics[which];
  const first = Math.min(...dated.map(({ view }) => view.from));
  const span = Math.max(...dated.map(({ view }) => view.to)) - first;
  // Results that are short and far apart in time would be slivers, so each starts at zero instead.
  const apart = dated.reduce((sum, { view }) => sum + view.to - view.from, 0) < span / 5;
  const byClock = !apart && span > 600e3;
  const drawn = dated.map((series) =>
    pointsOf(series, which, byClock ? 0 : apart ? series.view.from : first),
  );
  const limits = limitsOn(which, dated);
  const y = valueAxis(
    [
      ...drawn.flatMap(({ dots, periods }) => [
        ...dots.map((dot) => dot.y),
        ...periods.map(({ p95 }) => p95),
      ]),
      ...limits.map(({ value }) => value),
    ],
    tick,
  );
  const top = [...(y.domain ?? [])].at(-1) as unknown;
  const few = drawn.every(({ view }) => view.dots.length < 40);
  const sampled = dated.some(({ view, result }) => view.dots.length < result.requests);
  // If the dots are only a sample, draw a cross for each period with a failure, so that none is missed.
  const crosses = drawn.flatMap(({ failures, periods }): { x: number; slight?: boolean }[] =>
    sampled
      ? periods
          .filter(({ failed }) => failed > 0)
          .map(({ x, failed, requests }) => ({ x, slight: failed <= 0.05 * requests }))
      : failures,
  );
  const longest = Math.max(
    1,
    ...drawn.flatMap(({ dots, failures }) => [...dots, ...failures].map(({ x }) => x)),
  );

  return section(
    "history",
    title,
    sampled
      ? `The lines cover every ${noun}; the dots are a random sample.`
      : `A dot for each ${noun}, at the time it was sent.`,
    control,
    chart("history", title, (width) => ({
      x: {
        ...(byClock
          ? { type: "utc", label: null }
          : {
              domain: [0, longest],
              tickFormat: shortMs,
              label: apart ? "from the start of each" : `from ${moment(first)}`,
            }),
        inset: 8,
        ticks: width / 110,
        labelArrow: false,
        labelAnchor: "center",
        tickSize: 0,
      },
      y,
      marginTop: 28,
      opacity: { type: "identity" },
      marks: [
        drawn.map(({ dots, slot, colour }) =>
          Plot.dot(dots, {
            x: "x",
            y: "y",
            r: few ? 4 : 2,
            symbol: symbol(slot),
            fill: colour,
            fillOpacity: few ? 0.9 : 0.3,
          }),
        ),
        budgetLines(limits, tick, width),
        few
          ? null
          : drawn.map(({ periods, colour }) => [
              Plot.line(periods, {
                x: "x",
                y: "p95",
                z: "stretch",
                stroke: colour,
                strokeDasharray: "1 4",
                strokeWidth: 2,
              }),
              Plot.line(periods, {
                x: "x",
                y: "p50",
                z: "stretch",
                stroke: colour,
                strokeWidth: 2.2,
              }),
            ]),
        Plot.dot(crosses, {
          x: "x",
          y: () => top,
          dy: -16,
          symbol: "times",
          stroke: "var(--bad)",
          strokeOpacity: ({ slight }: (typeof crosses)[number]) => (slight ? 0.15 : 1),
          r: 4,
          strokeWidth: 2,
        }),
      ],
      spots: drawn.flatMap(({ view, periods, dots, failures }) =>
        few && !sampled
          ? [
              ...dots.map(({ at, x, y: value }) => ({
                x,
                y: value,
                lines: [view.label, moment(at), or(value, figure)],
              })),
              ...failures.map(({ at, x, status }) => ({
                x,
                y: top,
                lines: [view.label, moment(at), `Failed: ${status}`],
              })),
            ]
          : periods.map(({ x, from, requests, failed, p50, p95 }) => ({
              x,
              y: p50 ?? top,
              lines: [
                view.label,
                `From ${moment(from)}`,
                `Median ${or(p50, figure)}, p95 ${or(p95, figure)}`,
                `${countOf(requests, noun)}, ${count(failed)} failed`,
              ],
            })),
      ),
    })),
    legend([
      ...drawn.map(({ series, view }): [Child, string] => [mark(series), view.label]),
      !few && [lineKey("solid"), "median"],
      !few && [lineKey("dotted"), "p95, of 20 or more"],
      crosses.length > 0 && [
        h("span", { class: "swatch bad-text" }, "×"),
        sampled ? "failures, faint up to 5%" : "failed",
      ],
    ]),
    dated.length < context.shown.length && note("Results with no start times are left out."),
  );
}
