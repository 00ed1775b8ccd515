import * as Plot from "@observablehq/plot";
import { budgetLines, chart, colour, legend, swatch, symbol, valueAxis } from "../chart";
import type { Cache } from "../data";
import { type Child, note, section } from "../dom";
import { count, countOf, ms, or, shortMs } from "../format";
import { type Context, groupBy, groupName, limitsOn, mostShown, type Series } from "../state";

function warmthOf({ result }: Series, cache: Cache): string {
  if (cache !== "unknown") return cache === "hit" ? "warm" : "cold";
  const mode = result.conditions.cache_mode;
  return mode === "cold" ? "cold" : mode === "warm" ? "warm, not confirmed" : "cache unknown";
}

export function lengths({ all, page }: Context): Child {
  // The other arms of an explanation differ in more than their length.
  const unloaded = [null, "alone", "usual", "lengths", "warm_prefix"];
  const used = all.filter(({ result }) => unloaded.includes(result.conditions.purpose));
  const nameOf = (series: Series) =>
    page.kind === "explain"
      ? ""
      : groupName(series, series.view.length_series, ["length", "quartile", "cache", "cache_mode"]);
  const several = new Set(used.map(nameOf)).size > 1;
  const keyOf = (series: Series, cache: Cache) =>
    (several ? `${nameOf(series)}, ` : "") + warmthOf(series, cache);

  const bands = used.flatMap((series) =>
    series.view.lengths.map(([cache, x, [n, y, p95]]) => ({
      key: keyOf(series, cache),
      name: nameOf(series),
      cache,
      x,
      y,
      n,
      p95,
    })),
  );
  const varies = groupBy(bands, ({ name }) => name).some(
    ([, own]) =>
      Math.max(...own.map(({ x }) => x)) > 1.5 * Math.min(...own.map(({ x }) => x)) ||
      new Set(own.map(({ cache }) => cache === "hit")).size > 1,
  );
  if (!varies) return null;
  const every = groupBy(
    bands.sort((a, b) => a.x - b.x),
    ({ key }) => key,
  ).sort(([a], [b]) => a.localeCompare(b));
  const groups = every.slice(0, mostShown);
  const dots = used.flatMap((series) =>
    series.view.dots.flatMap(([, status, y, , , x, cache]) =>
      status === "ok" && x !== null && y !== null ? [{ key: keyOf(series, cache), x, y }] : [],
    ),
  );
  const limits = limitsOn("ttft_ms", all);
  const lengths = [...bands, ...dots].map(({ x }) => x);
  const across = valueAxis(lengths, count, 100);
  return section(
    "lengths",
    "First token against prompt length",
    "Medians, over a faint dot for each request drawn. Warm requests found most of their prompt in the server's cache.",
    null,
    chart("lengths", "Time to first token by prompt length", (width) => ({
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
          ...bands.map(({ y }) => y),
          ...dots.map(({ y }) => y),
          ...limits.map(({ value }) => value),
        ],
        shortMs,
      ),
      marks: [
        groups.map(([key], slot) =>
          Plot.dot(
            dots.filter((dot) => dot.key === key),
            { x: "x", y: "y", r: 2, fill: colour(slot), fillOpacity: 0.25 },
          ),
        ),
        budgetLines(limits, shortMs),
        groups.map(([key, own], slot) => [
          Plot.line(own, {
            x: "x",
            y: "y",
            stroke: colour(slot),
            strokeWidth: 2,
            strokeDasharray: /warm(, not confirmed)?$/.test(key) ? "5 4" : undefined,
          }),
          Plot.dot(own, {
            x: "x",
            y: "y",
            r: 5,
            fill: colour(slot),
            stroke: "var(--card)",
            symbol: symbol(slot),
          }),
        ]),
      ],
      spots: groups.flatMap(([key, own]) =>
        own.map(({ x, y, n, p95 }) => ({
          x,
          y,
          lines: [
            key,
            `About ${count(x)} tokens, ${countOf(n, "request")}`,
            `Median ${or(y, ms)}${p95 === null ? "" : `, p95 ${ms(p95)}`}`,
          ],
        })),
      ),
    })),
    legend(groups.map(([key], slot) => [swatch(slot), key])),
    every.length > groups.length && note(`The first ${groups.length} of ${every.length} series.`),
  );
}
