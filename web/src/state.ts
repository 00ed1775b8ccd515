// What the reader has chosen. It outlasts a redraw, and so a live page's updates.
import type { Metric, Page, Result, View } from "./data";
import { type Child, h } from "./dom";
import { allMetrics, metrics } from "./format";

export interface Series {
  place: number;
  result: Result;
  view: View;
  /** Which colour, dash and symbol it has, while it is in the charts. */
  slot: number | undefined;
}

export interface Context {
  page: Page;
  all: Series[];
  shown: (Series & { slot: number })[];
  redraw: () => void;
}

export const mostShown = 8;
const choices = new Map<string, string>();
let slots: (number | undefined)[] | undefined;

function shownAtFirst(page: Page, results: Result[]): number[] {
  if (page.kind === "tune") {
    const { ranked, undecided, excluded } = page.summary;
    const finalists = [...ranked, ...undecided, ...excluded].filter(({ verdict }) => verdict);
    const places = finalists.map((each) =>
      results.findIndex(({ result }) => result === each.result),
    );
    if (places.length > 0) return places.filter((place) => place >= 0).slice(0, mostShown);
  }
  const wanted = [...results.entries()].filter(([, result]) =>
    page.kind === "explain"
      ? page.summary.explained_results.includes(result.result)
      : result.conditions.purpose !== "eval",
  );
  if (wanted.length <= mostShown) return wanted.map(([place]) => place);
  // Of too many, those from the quickest to the slowest in even steps.
  const ranked = wanted
    .filter(([, result]) => result.ttft_ms.n > 0)
    .sort(([, a], [, b]) => (a.ttft_ms.p95 ?? 0) - (b.ttft_ms.p95 ?? 0));
  const picks = [0, 1, 2, 3].map(
    (step) => ranked[Math.round((step * (ranked.length - 1)) / 3)]?.[0] ?? 0,
  );
  const failing = wanted.filter(([, result]) => result.verdict === "fail").map(([place]) => place);
  return [...new Set([...picks, ...failing.slice(0, 3)])].sort((a, b) => a - b);
}

export function contextOf(page: Page, redraw: () => void): Context {
  const results = page.kind === "compare" ? page.results : page.summary.results;
  const places = (slots ??= shownAtFirst(page, results));
  const all = results.flatMap((result, place) => {
    const view = page.views[place];
    return view
      ? [{ place, result, view, slot: places.includes(place) ? places.indexOf(place) : undefined }]
      : [];
  });
  return {
    page,
    all,
    shown: all.flatMap(({ slot, ...rest }) => (slot === undefined ? [] : [{ ...rest, slot }])),
    redraw,
  };
}

export function toggle(series: Series): void {
  slots ??= [];
  const free = slots.indexOf(undefined);
  slots[series.slot ?? (free < 0 ? slots.length : free)] =
    series.slot === undefined ? series.place : undefined;
}

/** The present choice among `options`, the first by default, and a control for it if there are several. */
export function choose<Key extends string>(
  context: Context,
  id: string,
  label: string,
  options: [Key, string][],
  initial?: Key,
): [Key | undefined, Child] {
  const keys = options.map(([key]) => key);
  const chosen =
    keys.find((key) => key === choices.get(id)) ?? keys.find((key) => key === initial) ?? keys[0];
  if (options.length < 2) return [chosen, null];
  const select = h(
    "select",
    { id, "aria-label": label },
    options.map(([key, text]) => h("option", { value: key }, text)),
  );
  select.value = chosen ?? "";
  select.addEventListener("change", () => {
    choices.set(id, select.value);
    context.redraw();
  });
  return [chosen, select];
}

/** Those that some result has. The first output is left out where it is just the first token. */
export function metricsOf(series: Series[]): Metric[] {
  const lags = series.some(
    ({ result }) =>
      result.ttfo_ms.n !== result.ttft_ms.n || result.ttfo_ms.mean !== result.ttft_ms.mean,
  );
  return allMetrics.filter(
    (metric) => series.some(({ result }) => result[metric].n > 0) && (lags || metric !== "ttfo_ms"),
  );
}

export interface Limit {
  value: number;
  percentile: number;
}

/** The budgets' limits on a metric. Where two metrics are the same figure, each has both's. */
export function limitsOn(metric: Metric, series: Series[]): Limit[] {
  const alike =
    !metricsOf(series).includes("ttfo_ms") && (metric === "ttft_ms" || metric === "ttfo_ms");
  const names = alike ? ["ttft", "ttfo"] : [metrics[metric].clause];
  const found = new Map<string, Limit>();
  for (const { metric: name, limit, percentile } of series.flatMap(
    ({ result }) => result.clauses,
  )) {
    if (limit !== null && names.includes(name))
      found.set(`${limit} ${percentile}`, { value: limit, percentile });
  }
  return [...found.values()];
}

/** A slice's keys in words, less some; `fallback` for a result that is no slice. */
export function groupName({ result }: Series, fallback: string, leftOut: string[]): string {
  const keys = Object.entries(result.slice ?? {});
  if (keys.length === 0) return fallback;
  const kept = keys
    .filter(([name]) => !leftOut.includes(name))
    .map(([name, value]) =>
      name === "target" || name === "model"
        ? String(value)
        : `${name} ${String(value ?? "unknown")}`,
    );
  return kept.join(", ") || (result.conditions.target ?? "all");
}

export function groupBy<T>(items: T[], key: (item: T) => string): [string, T[]][] {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const group = groups.get(key(item)) ?? [];
    groups.set(key(item), group);
    group.push(item);
  }
  return [...groups];
}
