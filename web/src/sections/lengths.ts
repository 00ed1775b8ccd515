import * as Plot from "@observablehq/plot";
import { chart, valueAxis } from "../chart";
import type { Cache } from "../data";
import { type Child, section } from "../dom";
import { count, countOf, ms, or, shortMs } from "../format";
import { budgetLines, limitsOn } from "../limits";
import { colourOn, legendOf, linesOf, pointsOn, strokeOf } from "../lines";
import { type Context, groupBy, groupName, type Series } from "../state";

function warmthOf({ result }: Series, cache: Cache): string {
  if (cache !== "unknown") return cache === "hit" ? "warm" : "cold";
  const mode = result.conditions.cache_mode;
  return mode === "cold" ? "cold" : mode === "warm" ? "warm, not confirmed" : "cache unknown";
}

export function lengths(context: Context): Child {
  const { all, page } = context;
  // The other phases of `explain` also differ in load or connection, which would distort the curve.
  const unloaded = [null, "alone", "usual", "lengths", "warm_prefix"];
  if (page.kind === "explain" && page.summary.stages_ms) return null;
  const used = all.filter(
    ({ result, view }) => view.noun === "request" && unloaded.includes(result.conditions.purpose),
  );
  const generates = used.some(({ view }) => view.generates);
  const title = generates
    ? "First token against prompt length"
    : "The wait against the input's length";
  const nameOf = (series: Series) =>
    page.kind === "explain"
      ? ""
      : groupName(series, series.view.length_series, ["length", "quartile", "cache", "cache_mode"]);
  const several = new Set(used.map(nameOf)).size > 1;
  const keyOf = (series: Series, cache: Cache) =>
    (several ? `${nameOf(series)}, ` : "") + warmthOf(series, cache);

  const bands = used.flatMap((series) =>
    series.view.lengths.map(([cache, x, [n, y, p95]]) => ({
      series,
      name: keyOf(series, cache),
      cache,
      x,
      y,
      n,
      p95,
    })),
  );
  const varies = groupBy(bands, ({ series }) => nameOf(series)).some(
    ([, own]) =>
      Math.max(...own.map(({ x }) => x)) > 1.5 * Math.min(...own.map(({ x }) => x)) ||
      new Set(own.map(({ cache }) => cache === "hit")).size > 1,
  );
  if (!varies) return null;
  const lines = linesOf(
    context,
    bands.sort((a, b) => a.name.localeCompare(b.name)),
  );
  const drawn = lines.flatMap(({ points }) => points);
  const dots = lines.flatMap((line) =>
    [...new Set(line.points.map(({ series }) => series))].flatMap((series) =>
      series.view.dots.flatMap(([, status, y, , , x, cache]) =>
        status === "ok" && x !== null && y !== null && keyOf(series, cache) === line.name
          ? [{ x, y, colour: colourOn(line, series) }]
          : [],
      ),
    ),
  );
  const limits = limitsOn("ttft_ms", [...new Set(drawn.map(({ series }) => series))]);
  const lengths = [...drawn, ...dots].map(({ x }) => x);
  const across = valueAxis(lengths, count, 100);
  return section(
    "lengths",
    title,
    "Medians, over a faint dot for each request drawn." +
      (generates
        ? " Hollow points are of warm requests, which found most of their prompt in the server's cache."
        : ""),
    null,
    chart("lengths", title, (width) => ({
      x: {
        ...across,
        grid: false,
        label: "tokens in",
        labelArrow: false,
        labelAnchor: "center",
        ticks: Array.isArray(across.ticks)
          ? across.ticks.filter((tick) => width > 700 || String(tick).startsWith("1"))
          : width / 110,
      },
      y: valueAxis(
        [
          ...drawn.map(({ y }) => y),
          ...dots.map(({ y }) => y),
          ...limits.map(({ value }) => value),
        ],
        shortMs,
      ),
      color: { type: "identity" },
      marks: [
        Plot.dot(dots, { x: "x", y: "y", r: 2, fill: "colour", fillOpacity: 0.25 }),
        budgetLines(limits, shortMs, width),
        lines.map((line) => [
          Plot.line(line.points, { x: "x", y: "y", ...strokeOf(line) }),
          pointsOn(
            line,
            ({ y }) => y,
            ({ series, cache }) => warmthOf(series, cache).startsWith("warm"),
          ),
        ]),
      ],
      spots: drawn.map(({ name, x, y, n, p95 }) => ({
        x,
        y,
        lines: [
          name,
          `About ${count(x)} tokens, ${countOf(n, "request")}`,
          `Median ${or(y, ms)}${p95 === null ? "" : `, p95 ${ms(p95)}`}`,
        ],
      })),
    })),
    legendOf(lines, generates || several),
  );
}
