// The selection over time. A click narrows it to a moment.
import * as Plot from "@observablehq/plot";
import { go, timeText } from "../address";
import { chart, colour, gridAxis, legend, swatch, valueAxis } from "../chart";
import { type Child, h, section } from "../dom";
import { count, countOf, metrics, moment, ms, or, short, shortMs } from "../format";
import { budgetLines, limitsOn } from "../limits";
import { choose, type Context } from "../state";
import type { Selection } from "./data";

const good = "var(--series-4)";

const square = (fill: string) =>
  h("span", { class: "swatch", style: `color:${fill}`, "aria-hidden": "true" }, "■");

function lengthText(lengthMs: number): string {
  const units = [
    [864e5, "day"],
    [36e5, "hour"],
    [6e4, "minute"],
  ] as const;
  const [size, name] = units.find(([each]) => lengthMs >= each) ?? [1e3, "second"];
  return countOf(lengthMs / size, name);
}

export function timeline(context: Context, selection: Selection): Child {
  const { from, to, period_ms } = selection;
  const [which = "wait_ms", control] = choose(context, "timeline-metric", "Figure", [
    ["wait_ms", metrics.ttfo_ms.title],
    ["total_ms", metrics.total_ms.title],
  ]);
  let stretch = 0;
  const periods = selection.periods.map((period, i) => {
    // Break the line at periods with no requests.
    if (period.from - (selection.periods[i - 1]?.from ?? period.from) > period_ms) stretch++;
    const [x1, x2] = [Math.max(period.from, from), Math.min(period.from + period_ms, to)];
    return { ...period, ...period[which], x1, x2, x: (x1 + x2) / 2, stretch };
  });
  type Period = (typeof periods)[number];
  const limits = limitsOn(which === "wait_ms" ? "ttfo_ms" : which, context.shown);
  const y = valueAxis(
    [...periods.flatMap(({ p50, p95 }) => [p50, p95]), ...limits.map(({ value }) => value)],
    shortMs,
  );
  const bottom = [...(y.domain ?? [])].at(0) as unknown;
  const x = (width: number): Plot.ScaleOptions => ({
    type: "utc",
    domain: [from, to],
    label: null,
    ticks: Math.min(width / 110, (to - from) / 1000),
    tickSize: 0,
    tickFormat: (time: Date) => {
      const text = time.toISOString();
      return text.includes("T00:00:00")
        ? text.slice(5, 10)
        : text.slice(11, to - from < 6e5 ? 19 : 16);
    },
  });
  const spots = (height: (period: Period) => unknown) =>
    periods.map((period) => ({
      x: period.x,
      y: height(period),
      lines: [
        `From ${moment(period.x1)}`,
        `Median ${or(period.p50, ms)}, p95 ${or(period.p95, ms)}`,
        `${countOf(period.requests, "request")}, ${count(period.failed)} failed`,
      ],
      choose: () => {
        go({
          since: timeText(Math.max(period.x1 - period_ms, from)),
          until: timeText(Math.min(period.x2 + period_ms, to)),
        });
      },
    }));
  const line = (key: "p50" | "p95", slot: number) => [
    Plot.line(periods, { x: "x", y: key, z: "stretch", stroke: colour(slot), strokeWidth: 2 }),
    Plot.dot(periods, { x: "x", y: key, fill: colour(slot), r: periods.length < 40 ? 3 : 1.5 }),
  ];
  const bar = (top: (period: Period) => number, fill: string) =>
    Plot.rectY(periods, { x1: "x1", x2: "x2", y1: 0, y2: top, fill, insetRight: 0.5 });

  return section(
    "timeline",
    "Over time",
    `Each point is the requests that ended in ${lengthText(period_ms)}. Click one to narrow the page to it. Times are in UTC.`,
    control,
    chart("timeline", "The wait over time", (width) => ({
      height: width < 520 ? 170 : 210,
      marginBottom: 8,
      x: { ...x(width), axis: null },
      y,
      marks: [budgetLines(limits, shortMs, width), line("p50", 0), line("p95", 1)],
      byX: true,
      spots: spots(({ p50, p95 }) => p95 ?? p50 ?? bottom),
    })),
    chart("traffic", "Requests over time", (width) => ({
      height: 125,
      marginTop: 8,
      x: x(width),
      y: { ...gridAxis, ticks: 2, tickFormat: (n: number) => (n % 1 === 0 ? short(n) : "") },
      marks: [
        bar(({ requests }) => requests, good),
        bar(({ failed, slow }) => failed + slow, "var(--unsure)"),
        bar(({ failed }) => failed, "var(--bad)"),
      ],
      byX: true,
      spots: spots(({ requests }) => requests),
    })),
    legend([
      [swatch(0, "━"), "median"],
      [swatch(1, "━"), "p95, or the slowest of under 20"],
      [square(good), "requests"],
      periods.some(({ slow }) => slow > 0) && [
        square("var(--unsure)"),
        "too slow for their budget",
      ],
      selection.all.failed > 0 && [square("var(--bad)"), "failed"],
    ]),
  );
}
