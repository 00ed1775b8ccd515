// The table that compares all results, and the details of a single result.
import { mark } from "../chart";
import type { Clause, Metric } from "../data";
import { badge, type Child, facts, figure, h, note, section } from "../dom";
import {
  allMetrics,
  bounds,
  count,
  metrics,
  none,
  number,
  or,
  successRate,
  tailOf,
  tones,
  usd,
} from "../format";
import { limitsOn } from "../limits";
import {
  answered,
  choose,
  type Context,
  decidingMetric,
  keyOf,
  metricsOf,
  mostShown,
  type Series,
  tickedCount,
  toggle,
  waitMetric,
} from "../state";
import { heading, table } from "../table";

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
    note("~ too few independent requests: the true figure may be worse")
  );
}

function failed({ place, result }: Series): Child {
  return h(
    "span",
    { class: result.failed > 0 ? "bad-text" : "" },
    figure(`results.${place}.failed`, result.failed, count),
  );
}

function verdictOf({ result, view }: Series): Child {
  if (view.chosen_by_outcome) return null;
  if (result.unfinished > 0 && result.unfinished === result.requests && result.verdict !== "fail")
    return badge("quiet", "unfinished");
  if (result.too_few) return badge("quiet", "too few");
  if (
    view.causes.length > 0 &&
    view.causes.every(({ over_own_limit }) => over_own_limit) &&
    !answered(result)
  )
    return badge("quiet", "over own limit");
  if (!answered(result))
    return result.failed > 0 ? badge("bad", "all failed") : badge("unsure", "no data");
  return result.verdict && badge(tones[result.verdict], result.verdict);
}

function checkbox(context: Context, series: Series): Child {
  const box = h("input", { type: "checkbox", id: `show-${series.place}` });
  box.checked = series.slot !== undefined;
  box.disabled = !box.checked && tickedCount() >= mostShown;
  box.addEventListener("change", () => {
    toggle(series);
    context.redraw();
  });
  return h("label", { class: "pick" }, box, mark(series), h("span", {}, series.view.label));
}

/** Draws a bar to the median and on to p95, with a line at the result's budget limit. */
function bars(metric: Metric, all: Series[]): (series: Series) => Child {
  const ends = ({ result }: Series) => [
    result[metric].p50 ?? 0,
    result[metric][tailOf(metric, 95).key] ?? 0,
  ];
  const limits = (series: Series) => limitsOn(metric, [series]).map(({ value }) => value);
  const widest = Math.max(...all.flatMap((series) => [...ends(series), ...limits(series)])) || 1;
  const share = (value: number) => `${(100 * value) / widest}%`;
  return (series) =>
    series.result[metric].n > 0 &&
    h(
      "span",
      { class: "range", style: `--accent:${series.colour}`, "aria-hidden": "true" },
      h("span", { class: "tail", style: `width:${share(Math.max(...ends(series)))}` }),
      h("span", { class: "median", style: `width:${share(Math.min(...ends(series)))}` }),
      limits(series).map((limit) => h("span", { class: "limit", style: `left:${share(limit)}` })),
    );
}

/** The other figures that sum up these results. */
function besideTheWait(series: Series[]): Metric[] {
  const present = metricsOf(series);
  const traced = series.some(({ view }) => view.traced && view.generates);
  return (traced ? (["ttft_ms"] as const) : (["total_ms", "tps", "stall_ms"] as const)).filter(
    (metric) => present.includes(metric) && metric !== waitMetric(series),
  );
}

/** With `part`, it is one of a page's several tables, and is shown even for one result. */
export function overview(context: Context, part?: { id: string; title: string }): Child {
  const { all } = context;
  if (all.length < 2 && !part) return null;
  const wait = waitMetric(all);
  const others = besideTheWait(all);
  const deciding = decidingMetric(context) ?? wait;
  const drawn = deciding === "ttft_ms" && !metricsOf(all).includes("ttfo_ms") ? wait : deciding;
  const bar = bars(drawn, all);
  const budgets = new Set(all.flatMap(({ result }) => result.conditions.budget ?? []));
  const remark = ({ result, view }: Series) => {
    const { budget, capacity_role } = result.conditions;
    const own = budgets.size > 1 && budget !== null && capacity_role === null;
    const silent = !answered(result) && result.failures[0]?.message;
    return [
      own && `Budget ${budget}. `,
      silent ? silent : !result.too_few && view.reason,
      result.unfinished > 0 && ` ${count(result.unfinished)} had not finished.`,
    ];
  };
  const rows = all.map((series) => [
    checkbox(context, series),
    verdictOf(series),
    percentile(series, wait, 50),
    percentile(series, wait, 95),
    ...others.map((metric) => percentile(series, metric, 95)),
    [
      failed(series),
      " of ",
      figure(`results.${series.place}.requests`, series.result.requests, count),
    ],
    bar(series),
    remark(series),
  ]);
  const { title } = metrics[wait];
  const span = drawn === "tps" ? "p95 and on to the median" : "the median and on to p95";
  const line = limitsOn(drawn, all).length > 0 ? ", with a line at each result's budget" : "";
  return section(
    part?.id ?? "overview",
    part?.title ?? "Side by side",
    `Bars show the ${metrics[drawn].title.toLowerCase()}, to ${span}${line}. Tick up to ${mostShown} results to see them in the charts.`,
    null,
    table(
      part?.title ?? "Results",
      `lvrr${"r".repeat(others.length)}rbn`,
      [
        "",
        "",
        heading(title, "median"),
        heading(title, "p95"),
        ...others.map((metric) => heading(metrics[metric].title, "p95")),
        "Failed",
        metrics[drawn].title,
      ],
      rows,
    ),
    roughNote(all, [wait, ...others]),
    all.some(({ view, result }) => view.traced && view.generates && result.ttft_ms.n === 0) &&
      note("A first token is shown only where the spans time it."),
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
    [waitMetric([series]), ...besideTheWait([series])].map(of),
    tile(
      { request: "Requests", turn: "Turns", task: "Tasks" }[series.view.noun],
      figure(`results.${place}.requests`, result.requests, count),
      [
        failed(series),
        " failed",
        result.unfinished > 0 && `, ${count(result.unfinished)} unfinished`,
        result.cancelled > 0 && `, ${count(result.cancelled)} cancelled`,
        result.cost_usd !== null && `, ${usd(result.cost_usd)} in all`,
      ],
    ),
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
    figure(`${path}.observed`, clause.observed, style?.figure ?? successRate),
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
    page.kind === "compare"
      ? shown.at(-1)
      : (all.find(({ result }) => result.verdict === "fail" && page.kind !== "pick") ?? shown[0]);
  const [chosen, control] = choose(
    context,
    "detail",
    "Result",
    all.map((each) => [keyOf(context, each), each.view.label]),
    keyOf(context, first),
  );
  const series = all.find((each) => keyOf(context, each) === chosen);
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
      h("span", { class: "soft" }, bounds(result[metric].intervals[key], metrics[metric].figure)),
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
    rows.length > 0 ? `Percentiles are of the ${series.view.noun}s that succeeded.${pace}` : "",
    control,
    all.length > 1 && [
      facts(series.view.facts),
      result.sentence && h("p", {}, verdictOf(series), " ", series.view.reason || result.sentence),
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
            "lrrwrr",
            ["", "median", "p95", "95% interval of p95", "p99", "worst"],
            rows,
          ),
          roughNote([series], present),
        ),
      result.clauses.length > 0 &&
        table(
          "Budget",
          "lvlrr",
          ["Budget", "", "asks", "got", "missed"],
          result.clauses.map((clause, i) => clauseRow(place, clause, i)),
        ),
    ),
  );
}
