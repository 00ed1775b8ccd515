// The reader's selections. They are kept across redraws, such as a live page's updates.
import { colour } from "./chart";
import type { Metric, Page, Result, View } from "./data";
import { type Child, h } from "./dom";
import { allMetrics, metrics } from "./format";

export interface Series {
  place: number;
  result: Result;
  view: View;
  /** The index of its symbol and colour. Undefined if it is not selected for the charts. */
  slot: number | undefined;
  colour: string;
}

export interface Context {
  page: Page;
  all: Series[];
  shown: (Series & { slot: number })[];
  redraw: () => void;
}

export const mostShown = 8;
const choices = new Map<string, string>();
let slots: (number | undefined)[] = [];
let ticked = false;
let names: string[] = [];

// A browser may refuse storage, as in a private window, and the theme then lasts only for the visit.
function withStorage(use: (storage: Storage) => void): void {
  try {
    use(localStorage);
  } catch {
    return;
  }
}
withStorage((storage) => choices.set("theme", storage.getItem("tokenpace-theme") ?? "auto"));

const sideOf = ({ views }: Page, place: number) =>
  views[place]?.label.startsWith("Before: ") ? "before" : "after";

function shownAtFirst(page: Page, results: Result[]): number[] {
  const pair = page.kind === "compare" && page.summary.pairs[page.summary.deciding_pair];
  if (pair) {
    const places = [...results.keys()].filter(
      (place) =>
        JSON.stringify(results[place]?.conditions) ===
        JSON.stringify(pair[sideOf(page, place)].conditions),
    );
    if (places.length === 2) return places;
  }
  if (page.kind === "tune") {
    const { ranked, undecided, excluded } = page.summary;
    const finalists = [...ranked, ...undecided, ...excluded].filter(({ verdict }) => verdict);
    const places = finalists.map((each) =>
      results.findIndex(({ result }) => result === each.result),
    );
    if (places.length > 0) return places.filter((place) => place >= 0).slice(0, mostShown);
  }
  if (page.views.some(({ traced }) => traced)) {
    const first = (ofTasks: boolean) =>
      [...results.keys()]
        .filter((place) => page.views[place]?.holds_tasks === ofTasks)
        .slice(0, mostShown / 2);
    return [...first(true), ...first(false)];
  }
  const wanted = [...results.entries()].filter(([, result]) =>
    page.kind === "explain"
      ? page.summary.explained_results.includes(result.result)
      : result.conditions.purpose !== "eval",
  );
  if (wanted.length <= mostShown) return wanted.map(([place]) => place);
  // Too many to show: take four, evenly spaced from the fastest to the slowest, and some that fail.
  const ranked = wanted
    .filter(([, result]) => result.ttft_ms.n > 0)
    .sort(([, a], [, b]) => (a.ttft_ms.p95 ?? 0) - (b.ttft_ms.p95 ?? 0));
  const picks = [0, 1, 2, 3].map(
    (step) => ranked[Math.round((step * (ranked.length - 1)) / 3)]?.[0] ?? 0,
  );
  const failing = wanted.filter(([, result]) => result.verdict === "fail").map(([place]) => place);
  const chosen = new Set([...picks, ...failing.slice(0, 3)]);
  // A line of a sweep is drawn only if one of its points is ticked.
  const lines = groupBy(wanted, ([place]) => page.views[place]?.load_series ?? "")
    .map(([, own]) => own.map(([place]) => place))
    .filter((places) => places.length > 1)
    .map((places) => places.find((place) => chosen.has(place)) ?? places.at(-1) ?? 0);
  return [...new Set([...lines, ...chosen])].slice(0, mostShown).sort((a, b) => a - b);
}

/**
 * The key by which each result is coloured: its side of a comparison, or its target. Empty if each
 * result should have its own colour, as when no two share a key or all do.
 */
function colourKeys(page: Page, results: Result[]): (string | null)[] {
  const keys = results.map(({ conditions }, place) =>
    page.kind === "compare" ? sideOf(page, place) : conditions.target,
  );
  const kinds = new Set(keys).size;
  return kinds > 1 && kinds <= mostShown && kinds < results.length ? keys : [];
}

export function contextOf(page: Page, redraw: () => void): Context {
  const results = page.kind === "compare" ? page.results : page.summary.results;
  const labels = page.views.map(({ label }) => label);
  // A live page gains and loses results, so what was selected is found again by its name.
  if (page.live) {
    const moved = slots.map((place) => labels.indexOf(names[place ?? -1] ?? ""));
    slots = moved.map((place) => (place < 0 ? undefined : place));
  }
  names = labels;
  if (!ticked && (slots.length === 0 || page.live)) {
    const fresh = shownAtFirst(page, results).filter((place) => !slots.includes(place));
    slots = [...slots.map((place) => place ?? fresh.shift()), ...fresh].slice(0, mostShown);
  }
  const places = slots;
  const keys = colourKeys(page, results);
  const hues = [...new Set(keys)];
  const all = results.flatMap((result, place) => {
    const view = page.views[place];
    const slot = places.includes(place) ? places.indexOf(place) : undefined;
    const hue = keys.length > 0 ? hues.indexOf(keys[place] ?? null) : slot;
    const own = hue === undefined ? "var(--soft)" : colour(hue);
    return view ? [{ place, result, view, slot, colour: own }] : [];
  });
  return {
    page,
    all,
    shown: all.filter((series): series is Series & { slot: number } => series.slot !== undefined),
    redraw,
  };
}

export function narrowed(context: Context, wanted: (series: Series) => boolean): Context {
  return { ...context, all: context.all.filter(wanted), shown: context.shown.filter(wanted) };
}

export const tickedCount = (): number => slots.filter((place) => place !== undefined).length;

export function toggle(series: Series): void {
  ticked = true;
  const free = slots.indexOf(undefined);
  slots[series.slot ?? (free < 0 ? slots.length : free)] =
    series.slot === undefined ? series.place : undefined;
}

/** Returns the selected option (the first by default), and a drop-down if there is more than one. */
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
    if (id === "theme")
      withStorage((storage) => {
        storage.setItem("tokenpace-theme", select.value);
      });
    context.redraw();
  });
  return [chosen, select];
}

export const wasChosen = (id: string): boolean => choices.has(id);

/** What a drop-down of results knows one by. On a live page, their places change. */
export const keyOf = ({ page }: Context, series: Series | undefined): string =>
  String(page.live ? series?.view.label : series?.place);

/** All but those that a pipeline's experiment sent to one of its stages. */
export function ownResults({ all, page }: Context): Series[] {
  return page.kind === "explain"
    ? all.filter(({ result }) => result.conditions.api === page.summary.conditions.api)
    : all;
}

/** What one record of the page's results is. */
export function nounOf(context: Context): string {
  const [noun = "request", ...others] = new Set(ownResults(context).map(({ view }) => view.noun));
  return others.length > 0 ? "request" : noun;
}

export const answered = ({ ttft_ms, total_ms }: Result): boolean => ttft_ms.n + total_ms.n > 0;

/** The metric that is shown for this one. Of waits that are equal in every result, only one is. */
export function standIn(metric: Metric, series: Series[]): Metric {
  const first = series[0]?.view.first_metric ?? "ttft_ms";
  const waits: Metric[] = series.some(({ view }) => view.generates)
    ? ["ttft_ms", "ttfo_ms"]
    : [first, "ttfo_ms", "total_ms", "ttft_ms", "task_ms"];
  const equal = (other: Metric) =>
    series.every(
      ({ result }) =>
        result[other].n === result[metric].n && result[other].mean === result[metric].mean,
    );
  return (waits.includes(metric) && waits.find(equal)) || metric;
}

/** The metrics that any result has, less those that another stands in for. */
export function metricsOf(series: Series[]): Metric[] {
  return allMetrics.filter(
    (metric) =>
      series.some(({ result }) => result[metric].n > 0) && standIn(metric, series) === metric,
  );
}

/** What users of these results wait for before they have anything. */
export function waitMetric(series: Series[]): Metric {
  // The span of every call has its length, and few have more.
  if (series.length > 0 && series.every(({ view }) => view.traced && !view.holds_tasks))
    return standIn("total_ms", series);
  const known = (metric: Metric) => series.some(({ result }) => result[metric].n > 0);
  const wait = (["ttfo_ms", "ttft_ms", "task_ms", "total_ms"] as const).find(known) ?? "ttft_ms";
  return series.some(({ view }) => view.generates) ? wait : standIn(wait, series);
}

/** The metric that decided the verdict, which the charts show first. */
export function decidingMetric({ all, page }: Context): Metric | undefined {
  // In `pick`, a failure only excludes a candidate, and decides nothing.
  if (page.kind === "pick") return undefined;
  const options = metricsOf(all);
  if (page.kind === "compare") {
    const changes = page.summary.pairs[page.summary.deciding_pair]?.changes;
    return options.find((metric) =>
      Object.values(changes?.[metric] ?? {}).some(
        ({ gates, verdict }) => gates && verdict === "slower",
      ),
    );
  }
  const clause = (["fail", "undecided"] as const)
    .flatMap((verdict) => all.filter(({ result }) => result.verdict === verdict))
    .at(0)
    ?.result.deciding_clause?.split(".")[0];
  const metric = allMetrics.find((each) => metrics[each].clause === clause);
  if (metric === "ttfo_ms" && all.every(({ result }) => result.ttfo_ms.n === 0))
    return waitMetric(all);
  return metric && options.find((each) => each === standIn(metric, all));
}

/** A --by group's name without the keys in `leftOut`, or `fallback` if the result is no group. */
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
