import * as Plot from "@observablehq/plot";
import { chart, legend, lineKey, logScale, valueAxis } from "../chart";
import type { Result } from "../data";
import { type Child, h, section } from "../dom";
import { countOf, metrics, number, or, short, tailOf } from "../format";
import { budgetLines, type Limit, limitsOn } from "../limits";
import { legendOf, type Line, linesOf, pointsOn, strokeOf } from "../lines";
import {
  choose,
  type Context,
  decidingMetric,
  groupBy,
  groupName,
  metricsOf,
  nounOf,
  type Series,
  waitMetric,
} from "../state";

interface Point {
  x: number;
  name: string;
  series: Series;
  result: Result;
}

interface Capacity {
  load: number;
  colour: string;
}

interface Panel {
  id: string;
  title: string;
  /** The main line, and a fainter one for comparison. */
  main: (result: Result) => number | null;
  faint: (result: Result) => number | null;
  keys: [string, string];
  figure: (value: number) => string;
  tick: (value: number) => string;
  limits: Limit[];
  fromZero?: boolean;
}

function panel(look: Panel, lines: Line<Point>[], capacities: Capacity[], unit: string): Child {
  const points = lines.flatMap((line) => line.points);
  const loads = [...new Set(points.map(({ x }) => x))].sort((a, b) => a - b);
  const [lowest, highest] = [loads[0] ?? 1, loads.at(-1) ?? 1];
  const main = ({ result }: Point) => look.main(result);
  const faint = ({ result }: Point) => look.faint(result);
  const values = [
    ...points.map(main),
    ...points.map(faint),
    ...look.limits.map(({ value }) => value),
  ];
  // Where a load was measured twice, the line uses the result with more requests.
  const longest = (own: Point[]) =>
    groupBy(own, ({ x }) => String(x)).map(([, same]) =>
      same.reduce((a, b) => (b.result.requests > a.result.requests ? b : a)),
    );
  const drawing = chart(look.id, `${look.title} by load`, (width) => {
    const log = highest / lowest > 8;
    const place = (x: number) =>
      log ? Math.log(x / lowest) / Math.log(highest / lowest) : (x - lowest) / (highest - lowest);
    const ticks: number[] = [];
    for (const x of loads) {
      if (ticks.every((tick) => (place(x) - place(tick)) * width > 44)) ticks.push(x);
    }
    return {
      height: 260,
      x: {
        ...(log ? logScale(lowest) : {}),
        inset: 12,
        ticks,
        tickFormat: short,
        label: unit,
        labelArrow: false,
        labelAnchor: "center",
        tickSize: 0,
      },
      y: valueAxis(look.fromZero ? [Math.max(0, ...values.map((y) => y ?? 0))] : values, look.tick),
      marks: [
        capacities.map(({ load: x, colour }, i) => [
          Plot.ruleX([x], { stroke: colour, strokeWidth: 2 }),
          Plot.text([x], {
            x: () => x,
            text: () => `capacity ${short(x)}`,
            frameAnchor: "top",
            dy: 14 * (i - 1),
            fill: colour,
            stroke: "var(--card)",
            strokeWidth: 4,
            fontWeight: 600,
          }),
        ]),
        budgetLines(look.limits, look.tick, width),
        lines.map((line) => [
          Plot.line(longest(line.points), {
            x: "x",
            y: faint,
            stroke: line.colour,
            strokeOpacity: 0.6,
            strokeDasharray: "1 4",
          }),
          Plot.line(longest(line.points), { x: "x", y: main, ...strokeOf(line) }),
          pointsOn(line, main, ({ result }) => result.verdict === "fail"),
        ]),
      ],
      spots: lines.flatMap(({ name, points: own }) =>
        own.map((point) => ({
          x: point.x,
          y: main(point),
          lines: [
            `${name}: ${short(point.x)} ${unit}`,
            `${look.keys[0]}: ${or(main(point), look.figure)}`,
            `${look.keys[1]}: ${or(faint(point), look.figure)}`,
            countOf(point.result.requests, point.series.view.noun) +
              (point.result.verdict ? `, ${point.result.verdict}` : ""),
          ].filter((text) => !text.startsWith(":")),
        })),
      ),
    };
  });
  return h(
    "div",
    {},
    h("h3", {}, look.title),
    drawing,
    look.keys[1] &&
      legend([
        [lineKey("solid"), look.keys[0]],
        [lineKey("dotted"), look.keys[1]],
      ]),
  );
}

export function load(context: Context): Child {
  const { all, page } = context;
  const used = all.filter(({ result }) =>
    [null, "usual", "step", ...(result.stages_ms ? ["alone", "loaded"] : [])].includes(
      result.conditions.purpose,
    ),
  );
  const varies = (condition: "rate" | "speed") =>
    new Set(used.map(({ result }) => result.conditions[condition]).filter(Boolean)).size > 1;
  const axis = (["speed", "rate"] as const).find(varies) ?? "concurrency";
  const points = used.flatMap((series) => {
    const x = series.result.conditions[axis];
    const name =
      page.kind === "explain"
        ? (series.result.conditions.target ?? "")
        : groupName(series, series.view.load_series, ["rate", "concurrency"]);
    return x ? [{ x, name, series, result: series.result }] : [];
  });
  const swept = groupBy(points, ({ name }) => name).filter(
    ([, own]) => new Set(own.map(({ x }) => x)).size > 1,
  );
  const lines = linesOf(
    context,
    swept.flatMap(([, own]) => own),
  );
  const options = metricsOf(used);
  const [metric, control] = choose(
    context,
    "load-metric",
    "Figure",
    options.map((each) => [each, metrics[each].title]),
    decidingMetric(context) ?? waitMetric(used),
  );
  if (swept.length === 0 || !metric) return null;

  const unit = {
    speed: "times the recorded speed",
    rate: `${nounOf(context)}s per second`,
    concurrency: `concurrent ${nounOf(context)}s`,
  }[axis];
  const capacities =
    page.kind === "compare"
      ? []
      : (page.summary.capacities ?? []).flatMap(({ passed, points: tried }): Capacity[] => {
          const line = lines.find((each) =>
            each.points.some(({ result }) => tried.some((one) => one.result === result.result)),
          );
          if (!line || passed === null) return [];
          return [{ load: passed, colour: swept.length > 1 ? line.colour : "var(--good)" }];
        });
  const judged = used.some(({ result }) => result.goodput_per_s !== null);
  const latency: Panel = {
    ...metrics[metric],
    id: "latency",
    main: (result) => result[metric][tailOf(metric, 95).key],
    faint: (result) => result[metric].p50,
    keys: ["p95", "median"],
    limits: limitsOn(
      metric,
      lines.flatMap((line) => line.points.map(({ series }) => series)),
    ),
  };
  const goodput: Panel = {
    id: "goodput",
    title: judged ? "Goodput: replies per second inside the budget" : "Replies per second",
    main: (result) => (judged ? result.goodput_per_s : result.requests_per_s),
    faint: (result) => (judged ? result.requests_per_s : null),
    keys: judged ? ["inside the budget", "all replies"] : ["replies per second", ""],
    figure: (value) => (value > 0 && value < 0.1 ? value.toPrecision(2) : number(value)),
    tick: short,
    limits: [],
    fromZero: true,
  };
  return section(
    "load",
    "Under load",
    judged
      ? "A hollow point missed the budget. Past the capacity, more load brings fewer good replies."
      : "How the wait grows with the load.",
    control,
    h(
      "div",
      { class: "columns" },
      panel(latency, lines, capacities, unit),
      page.kind !== "explain" && panel(goodput, lines, capacities, unit),
    ),
    legendOf(lines, swept.length > 1),
  );
}
