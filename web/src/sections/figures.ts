// The figures of the results, side by side and one at a time.
import { swatch } from "../chart";
import type { Clause, Metric } from "../data";
import { badge, type Child, facts, figure, h, note, section, table } from "../dom";
import { allMetrics, count, metrics, none, number, or, short, tailOf, tones, usd } from "../format";
import {
  choose,
  type Context,
  limitsOn,
  metricsOf,
  mostShown,
  type Series,
  toggle,
} from "../state";

const isRough = ({ result }: Series, metric: Metric, tail: 95 | 99) => {
  const { key, slowEnd } = tailOf(metric, tail);
  return result[metric].n > 0 && result[metric].intervals[key][slowEnd] === null;
};

function percentile(series: Series, metric: Metric, tail: 50 | 95 | 99): Child {
  if (tail === 99 && isRough(series, metric, 99)) return none;
  const { key } = tailOf(metric, tail);
  return [
    tail === 95 && isRough(series, metric, 95) && "~",
    figure(
      `results.${series.place}.${metric}.${key}`,
      series.result[metric][key],
      metrics[metric].figure,
    ),
  ];
}

function roughNote(series: Series[], shown: Metric[]): Child {
  return (
    series.some((each) => shown.some((metric) => isRough(each, metric, 95))) &&
    note("~ too few independent requests to bound this tail")
  );
}

function failed({ place, result }: Series): Child {
  return h(
    "span",
    { class: result.failed > 0 ? "bad-text" : "" },
    figure(`results.${place}.failed`, result.failed, count),
  );
}

function verdictOf({ result }: Series): Child {
  if (result.ttft_ms.n === 0)
    return result.failed > 0 ? badge("bad", "all failed") : badge("unsure", "no data");
  return result.verdict && badge(tones[result.verdict], result.verdict);
}

function checkbox(context: Context, series: Series): Child {
  const box = h("input", { type: "checkbox", id: `show-${series.place}` });
  box.checked = series.slot !== undefined;
  box.disabled = !box.checked && context.shown.length >= mostShown;
  box.addEventListener("change", () => {
    toggle(series);
    context.redraw();
  });
  return h(
    "label",
    { class: "pick" },
    box,
    series.slot === undefined ? h("span", { class: "swatch" }) : swatch(series.slot),
    h("span", {}, series.view.label),
  );
}

export function overview(context: Context): Child {
  const { all } = context;
  if (all.length < 2) return null;
  const wait: Metric = all.some(({ result }) => result.ttfo_ms.n > 0) ? "ttfo_ms" : "ttft_ms";
  const limit = limitsOn(wait, all)[0]?.value;
  const widest = Math.max(limit ?? 0, ...all.map(({ result }) => result[wait].p95 ?? 0)) || 1;
  const width = (value: number | null) => `${(100 * (value ?? 0)) / widest}%`;
  const bar = ({ result }: Series) =>
    h(
      "span",
      { class: "range", "aria-hidden": "true" },
      h("span", { class: "tail", style: `width:${width(result[wait].p95)}` }),
      h("span", { class: "median", style: `width:${width(result[wait].p50)}` }),
      limit !== undefined && h("span", { class: "limit", style: `left:${width(limit)}` }),
    );
  const rows = all.map((series) => [
    checkbox(context, series),
    verdictOf(series),
    percentile(series, wait, 50),
    percentile(series, wait, 95),
    bar(series),
    percentile(series, "total_ms", 95),
    percentile(series, "tps", 95),
    figure(`results.${series.place}.requests`, series.result.requests, count),
    failed(series),
  ]);
  const head = (title: string, part: string) => [title, h("small", {}, part)];
  const { title } = metrics[wait];
  return section(
    "overview",
    "Side by side",
    `Bars run to the median and on to p95${limit === undefined ? "" : "; the line is the budget"}. Tick up to ${mostShown} to see them in the charts.`,
    null,
    table(
      "Results",
      "llrrlrrrr",
      [
        "",
        "",
        head(title, "median"),
        head(title, "p95"),
        "",
        head("Whole reply", "p95"),
        head("Token rate", "p95"),
        "Requests",
        "Failed",
      ],
      rows,
    ),
    roughNote(all, [wait, "total_ms", "tps"]),
  );
}

function tiles(series: Series): Child {
  const { place, result } = series;
  const tile = (title: string, value: Child, under: Child) =>
    h(
      "div",
      { class: "tile" },
      h("dt", {}, title),
      h("dd", {}, h("strong", {}, value), h("small", {}, under)),
    );
  const of = (metric: Metric) =>
    result[metric].n > 0 &&
    tile(`${metrics[metric].title}, median`, percentile(series, metric, 50), [
      percentile(series, metric, 95),
      " at p95",
    ]);
  return h(
    "dl",
    { class: "tiles" },
    of(result.ttfo_ms.n > 0 ? "ttfo_ms" : "ttft_ms"),
    of("total_ms"),
    of("tps"),
    tile("Requests", figure(`results.${place}.requests`, result.requests, count), [
      failed(series),
      " failed",
      result.cancelled > 0 && `, ${count(result.cancelled)} cancelled`,
      result.cost_usd !== null && `, ${usd(result.cost_usd)} in all`,
    ]),
  );
}

function clauseRow(place: number, clause: Clause, index: number): Child[] {
  const metric = allMetrics.find((each) => metrics[each].clause === clause.metric);
  const style = metric && metrics[metric];
  const path = `results.${place}.clauses.${index}`;
  return [
    style?.title ?? "Success",
    badge(tones[clause.verdict], clause.verdict),
    style
      ? `p${clause.percentile} ${metric === "tps" ? "≥" : "≤"} ${or(clause.limit, style.tick)}`
      : `≥ ${clause.percentile}%`,
    figure(`${path}.observed`, clause.observed, style?.figure ?? ((share) => `${short(share)}%`)),
    [
      figure(`${path}.misses`, clause.misses, count),
      " of ",
      figure(`${path}.requests`, clause.requests, count),
    ],
  ];
}

export function details(context: Context): Child {
  const { all, shown, page } = context;
  const first =
    all.find(({ result }) => result.verdict === "fail" && page.kind !== "pick") ?? shown[0];
  const [chosen, control] = choose(
    context,
    "detail",
    "Result",
    all.map(({ place, view }) => [String(place), view.label]),
    String(first?.place),
  );
  const series = all[Number(chosen)];
  if (!series || series.result.requests === 0) return null;
  const { place, result } = series;
  const present = metricsOf([series]);
  const rows = present.map((metric) => {
    const { key } = tailOf(metric, 95);
    const worst = metric === "tps" ? "min" : "max";
    return [
      metrics[metric].title,
      percentile(series, metric, 50),
      h("strong", {}, percentile(series, metric, 95)),
      h(
        "span",
        { class: "soft" },
        result[metric].intervals[key]
          .map((end) => (end === null ? "?" : metrics[metric].figure(end)))
          .join(" to "),
      ),
      percentile(series, metric, 99),
      figure(`results.${place}.${metric}.${worst}`, result[metric][worst], metrics[metric].figure),
    ];
  });
  const pace =
    result.requests_per_s !== null && result.requests_per_s > 0 && page.kind !== "watch"
      ? ` ${number(result.requests_per_s)} of them ended each second.`
      : "";
  return section(
    "figures",
    all.length > 1 ? "One result in full" : "The figures",
    rows.length > 0 ? `Percentiles are of the requests that succeeded.${pace}` : "",
    control,
    all.length > 1 && [
      facts(series.view.facts),
      result.sentence && h("p", {}, verdictOf(series), " ", result.sentence),
    ],
    tiles(series),
    h(
      "div",
      { class: "columns" },
      rows.length > 0 &&
        h(
          "div",
          {},
          table(
            "Percentiles",
            "lrrrrr",
            ["", "median", "p95", "its 95% interval", "p99", "worst"],
            rows,
          ),
          roughNote([series], present),
        ),
      result.clauses.length > 0 &&
        table(
          "Budget",
          "lllrr",
          ["Budget", "", "wants", "got", "missed"],
          result.clauses.map((clause, i) => clauseRow(place, clause, i)),
        ),
    ),
  );
}
