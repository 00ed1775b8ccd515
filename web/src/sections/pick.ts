import * as Plot from "@observablehq/plot";
import { chart, gridAxis, legend, lineKey, timeAxis } from "../chart";
import type { Candidate, Pick } from "../data";
import { badge, type Child, code, figure, h, note, section } from "../dom";
import { count, ms, or, short, usd } from "../format";
import { choose, type Context } from "../state";
import { heading, table } from "../table";

const perThousand = (cost: number) => usd(1e3 * cost).replace(/(\.\d\d\d*?)0+$/, "$1");

const axes = {
  quality: { title: "Quality", of: (each: Candidate) => each.quality, tick: short, sign: 1 },
  cost: {
    title: "Cost of 1,000",
    of: (each: Candidate) => each.cost_usd,
    tick: perThousand,
    sign: -1,
  },
  throughput: {
    title: "Answers per hour",
    of: (each: Candidate) => each.answers_per_hour,
    tick: count,
    sign: 1,
  },
};

function frontier(context: Context, pick: Pick): Child {
  const timed = [...pick.ranked, ...pick.undecided, ...pick.excluded].filter(
    ({ latency_ms }) => latency_ms !== null,
  );
  const known = (Object.keys(axes) as (keyof typeof axes)[]).filter((name) =>
    timed.some((each) => axes[name].of(each) !== null),
  );
  const [name, control] = choose(
    context,
    "frontier-axis",
    "Against",
    known.map((each) => [each, axes[each].title]),
    known.find((each) => each === pick.rank),
  );
  if (!name) return null;
  const axis = axes[name];
  const points = timed
    .flatMap((each) =>
      axis.of(each) === null ? [] : [{ each, x: each.latency_ms ?? 0, y: axis.of(each) ?? 0 }],
    )
    .sort((a, b) => a.x - b.x);
  type Point = (typeof points)[number];
  const best = points.filter(
    (point) => !points.some(({ x, y }) => x < point.x && axis.sign * (y - point.y) >= 0),
  );
  const tint = ({ each }: Point) =>
    `var(--${{ pass: "good", undecided: "unsure", fail: "bad" }[each.verdict]})`;
  const longest = Math.max(...points.map(({ x }) => x));
  const highest =
    Math.max(
      ...points.map(({ y, each }) => (name === "quality" ? (each.quality_interval[1] ?? y) : y)),
    ) || 1;
  // Each label goes above its point, or below it if it would overlap an earlier label.
  const labels = (width: number) => {
    const taken: { from: number; to: number; level: number }[] = [];
    return points.map((point) => {
      const at = (point.x / longest) * (width - 110);
      const length = 7 * Math.min(point.each.target.length, 28);
      const right = point.x < 0.6 * longest;
      const [from, to] = right ? [at, at + length + 8] : [at - length - 8, at];
      const level = (dy: number) => dy - (point.y / highest) * 180;
      const isFree = (dy: number) =>
        taken.every(
          (other) => other.to < from || other.from > to || Math.abs(other.level - level(dy)) > 13,
        );
      const dy = [-14, 16, -28, 30].find(isFree) ?? -14;
      taken.push({ from, to, level: level(dy) });
      return Plot.text([point], {
        x: "x",
        y: "y",
        text: () => point.each.target,
        textAnchor: right ? "start" : "end",
        dx: right ? 6 : -6,
        dy,
        lineWidth: 16,
        textOverflow: "ellipsis",
        fill: "var(--text)",
        stroke: "var(--card)",
        strokeWidth: 4,
      });
    });
  };
  return section(
    "frontier",
    "The frontier",
    `${axis.title} against latency. The best are to the left and ${axis.sign > 0 ? "high" : "low"}.`,
    control,
    chart("frontier", `${axis.title} against latency`, (width) => ({
      x: {
        ...timeAxis(longest * 1.08, width / 110),
        label: "median latency",
        labelArrow: false,
        labelAnchor: "center",
      },
      y: { ...gridAxis, domain: [0, highest * 1.12], tickFormat: axis.tick, ticks: 5 },
      color: { type: "identity" },
      marks: [
        Plot.line(best, {
          x: "x",
          y: "y",
          curve: "step-after",
          stroke: "var(--soft)",
          strokeDasharray: "1 4",
          strokeWidth: 2,
        }),
        name === "quality"
          ? Plot.ruleX(points, {
              x: "x",
              y1: ({ each }: Point) => each.quality_interval[0],
              y2: ({ each }: Point) => each.quality_interval[1],
              stroke: tint,
              strokeWidth: 7,
              strokeOpacity: 0.25,
            })
          : null,
        Plot.dot(points, {
          x: "x",
          y: "y",
          r: 7,
          strokeWidth: 2.5,
          stroke: tint,
          fill: (point: Point) => (point.each.verdict === "pass" ? tint(point) : "none"),
          symbol: ({ each }: Point) => (each.verdict === "fail" ? "times" : "circle"),
        }),
        labels(width),
      ],
      spots: points.map(({ x, y, each }) => ({
        x,
        y,
        lines: [
          each.target,
          `Median latency ${ms(x)}`,
          `${axis.title}: ${axis.tick(y)}`,
          ...each.reasons,
        ],
      })),
    })),
    legend([
      [h("span", { class: "swatch good-text" }, "●"), "fits"],
      [h("span", { class: "swatch unsure-text" }, "○"), "undecided"],
      [h("span", { class: "swatch bad-text" }, "×"), "out"],
      [lineKey("dotted"), "no other is better in both"],
    ]),
    name === "throughput" &&
      known.length === 1 &&
      note("Give --eval or a price to weigh quality or cost against latency."),
  );
}

export function ranking(context: Context, pick: Pick): Child {
  const rows = (["ranked", "undecided", "excluded"] as const).flatMap((group) =>
    pick[group].map((each, i) => [
      each.target,
      {
        ranked: badge("good", i === 0 ? "the pick" : `no. ${i + 1}`),
        undecided: badge("unsure", "undecided"),
        excluded: badge("bad", "out"),
      }[group],
      figure(`${group}.${i}.latency_ms`, each.latency_ms, ms),
      figure(`${group}.${i}.quality`, each.quality, (quality) => quality.toFixed(2)),
      or(each.cost_usd, perThousand),
      each.reasons.join(" "),
    ]),
  );
  const latency =
    pick.latency_metric === "task"
      ? "Whole task"
      : pick.latency_metric === "total"
        ? "Whole reply"
        : "First output";
  return [
    section(
      "ranking",
      "The ranking",
      `By ${pick.rank} (${pick.rank_reason}).`,
      null,
      table(
        "Ranking",
        "lvrrrn",
        ["", "", heading(latency, "median"), "Quality", heading("Cost", "of 1,000")],
        rows,
      ),
      pick.routes && [h("h3", {}, "For tokenpace.toml"), code("copy-routes", pick.routes.trim())],
    ),
    frontier(context, pick),
  ];
}
