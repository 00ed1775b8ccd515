import * as Plot from "@observablehq/plot";
import { budgetLines, chart, colour, legend, lineKey, swatch, symbol, valueAxis } from "../chart";
import { type Child, h, note, section } from "../dom";
import { count, countOf, moment, ms, or, shortMs } from "../format";
import { choose, type Context, limitsOn } from "../state";

type Shown = Context["shown"][number];

function pointsOf({ view, slot }: Shown, whole: boolean, origin: number) {
  let stretch = 0;
  const periods = view.periods.map(([index, requests, failed, , wait, total], i) => {
    // No line crosses a time in which nothing was measured.
    if (index - (view.periods[i - 1]?.[0] ?? index) > 1) stretch++;
    const [, p50, p95] = whole ? total : wait;
    const from = index * view.period_ms;
    const x = Math.min(Math.max(from + view.period_ms / 2, view.from), view.to) - origin;
    return { x, from, stretch, requests, failed, p50, p95 };
  });
  const dots = view.dots.flatMap(([at, status, , wait, total]) =>
    status === "ok" ? [{ at, x: at - origin, y: whole ? total : wait }] : [],
  );
  const failures = view.dots.flatMap(([at, status]) =>
    status === "ok" || status === "cancelled" ? [] : [{ at, x: at - origin, status }],
  );
  return { view, slot, periods, dots, failures };
}

export function history(context: Context): Child {
  const dated = context.shown.filter(({ view }) => view.periods.length > 0);
  if (dated.length === 0) return null;
  const [which, control] = choose(context, "history-metric", "Figure", [
    ["wait", "First output"],
    ["total", "Whole reply"],
  ]);
  const first = Math.min(...dated.map(({ view }) => view.from));
  const span = Math.max(...dated.map(({ view }) => view.to)) - first;
  // Short results that lie far apart are laid over each other.
  const apart = dated.reduce((sum, { view }) => sum + view.to - view.from, 0) < span / 5;
  const byClock = !apart && span > 600e3;
  const drawn = dated.map((series) =>
    pointsOf(series, which === "total", byClock ? 0 : apart ? series.view.from : first),
  );
  const limits = limitsOn(which === "total" ? "total_ms" : "ttfo_ms", context.all);
  const y = valueAxis(
    [
      ...drawn.flatMap(({ dots, periods }) => [
        ...dots.map((dot) => dot.y),
        ...periods.map(({ p95 }) => p95),
      ]),
      ...limits.map(({ value }) => value),
    ],
    shortMs,
  );
  const top = [...(y.domain ?? [])].at(-1) as unknown;
  const few = drawn.every(({ view }) => view.dots.length < 40);
  const sampled = dated.some(({ view, result }) => view.dots.length < result.requests);
  // Where not every request has a dot, a cross stands for each period that had a failure.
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
    "Requests over time",
    sampled
      ? "The lines are of every request; the dots are a fair draw of them."
      : "A dot for each request, at the time it was sent.",
    control,
    chart("history", "Requests over time", (width) => ({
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
      opacity: { type: "identity" },
      marks: [
        drawn.map(({ dots, slot }) =>
          Plot.dot(dots, {
            x: "x",
            y: "y",
            r: few ? 4 : 2,
            symbol: symbol(slot),
            fill: colour(slot),
            fillOpacity: few ? 0.9 : 0.3,
          }),
        ),
        budgetLines(limits, shortMs),
        few
          ? null
          : drawn.map(({ periods, slot }) => [
              Plot.line(periods, {
                x: "x",
                y: "p95",
                z: "stretch",
                stroke: colour(slot),
                strokeDasharray: "1 4",
                strokeWidth: 2,
              }),
              Plot.line(periods, {
                x: "x",
                y: "p50",
                z: "stretch",
                stroke: colour(slot),
                strokeWidth: 2.2,
              }),
            ]),
        Plot.dot(crosses, {
          x: "x",
          y: () => top,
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
                lines: [view.label, moment(at), or(value, ms)],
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
                `Median ${or(p50, ms)}, p95 ${or(p95, ms)}`,
                `${countOf(requests, "request")}, ${count(failed)} failed`,
              ],
            })),
      ),
    })),
    legend([
      ...drawn.map(({ slot, view }): [Child, string] => [swatch(slot), view.label]),
      ...(few
        ? []
        : ([
            [lineKey("solid"), "median"],
            [lineKey("dotted"), "p95, of 20 or more"],
          ] as [Child, string][])),
      ...(crosses.length > 0
        ? [
            [
              h("span", { class: "swatch bad-text" }, "×"),
              sampled ? "failures, faint up to 5%" : "failed",
            ] as [Child, string],
          ]
        : []),
    ]),
    dated.length < context.shown.length && note("Results with no start times are left out."),
  );
}
