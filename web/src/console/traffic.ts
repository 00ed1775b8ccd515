// Who and what the selection is made of: its routes, targets, models and tenants.
import { link } from "../address";
import { badge, type Child, h, section } from "../dom";
import { count, countOf, metrics, moment, ms, none, or } from "../format";
import { choose, type Context } from "../state";
import { heading, table } from "../table";
import type { Figures, Route, Row, Selection, Serving } from "./data";
import type { Dimension } from "./filters";

const mostTiles = 50;
const fewRows = 8;
const expanded = new Set<string>();

/** Rounded down, so that one miss never reads as 100%. */
const inside = ({ met, missed }: Figures) =>
  met + missed > 0 ? `${Math.floor((1000 * met) / (met + missed)) / 10}%` : none;

export const nameOf = (dimension: Dimension, name: string): Child =>
  name && name !== "(others)" ? link({ [dimension]: name }, name) : name || "(none)";

/** A table of the first few rows, with a button for the rest. */
export function shortened<T>(
  context: Context,
  id: string,
  rows: T[],
  draw: (some: T[]) => Child,
): Child {
  if (rows.length <= fewRows + 2) return draw(rows);
  const all = expanded.has(id);
  const button = h(
    "button",
    { type: "button", class: "more-rows", id: `more-${id}` },
    all ? "Show fewer" : `Show all ${count(rows.length)}`,
  );
  button.addEventListener("click", () => {
    if (!expanded.delete(id)) expanded.add(id);
    context.redraw();
  });
  return [draw(all ? rows : rows.slice(0, fewRows)), button];
}

function route(one: Route, queued: number): Child {
  const judged = one.met + one.missed;
  const overLimit =
    one.budgets.length === 1 && one.name !== "(none)" && judged > 0
      ? one.failed - (one.missed - one.slow)
      : 0;
  const events = [
    [one.failed - overLimit, "failed"],
    [overLimit, "failed but not judged, as when over a key's limit"],
    [one.failed_over, "failed over"],
    [one.cancelled, "left by the client"],
    [queued, "queued now"],
  ] as const;
  const budget = one.budgets.length > 1 ? countOf(one.budgets.length, "budget") : one.budgets[0];
  return h(
    "div",
    { class: "tile", "data-route": one.name },
    h("dt", {}, nameOf("route", one.name), " ", badge("plain", budget ?? "no budget")),
    h(
      "dd",
      {},
      h("strong", {}, judged > 0 ? inside(one) : count(one.requests)),
      h(
        "small",
        {},
        [
          judged > 0 ? `of ${countOf(judged, "request")} inside the budget` : "requests",
          ...events.filter(([n]) => n > 0).map(([n, what]) => `${count(n)} ${what}`),
        ].join(" · "),
      ),
    ),
  );
}

const causes = { errors: "failing", silence: "silent", no_connection: "unreachable" };

function stateOf(name: string, serving: Serving, selection: Selection): [Child, string] {
  const now = serving.targets.find(({ target }) => target === name);
  const { failed_attempts: attempts = 0, outrun = 0 } =
    selection.targets.find((each) => each.name === name) ?? {};
  const remarks = [
    now?.cause && now.ejected_at && `out since ${moment(now.ejected_at)}`,
    attempts > 0 && `${countOf(attempts, "more attempt")} failed here and went to another target`,
    outrun > 0 && `${countOf(outrun, "more attempt")} lost a race to another target`,
    now && now.in_flight > 0 && `${count(now.in_flight)} open now`,
  ];
  return [
    now?.cause
      ? badge("bad", causes[now.cause])
      : now?.paused && badge("unsure", "asked for a pause"),
    remarks.filter(Boolean).join(" · "),
  ];
}

function breakdown(dimension: Dimension, rows: Row[], serving: Serving, selection: Selection) {
  const cells = (row: Row) => {
    const [state, remark] = dimension === "target" ? stateOf(row.name, serving, selection) : [];
    return [
      nameOf(dimension, row.name),
      state,
      count(row.requests),
      h("span", { class: row.failed > 0 ? "bad-text" : "" }, count(row.failed)),
      inside(row),
      or(row.wait_ms.p50, ms),
      h("strong", {}, or(row.wait_ms.p95, ms)),
      or(row.total_ms.p95, ms),
      remark,
    ];
  };
  const header = [
    "",
    "",
    "Sent",
    "Failed",
    heading("Inside", "budget"),
    heading(metrics.ttfo_ms.title, "median"),
    heading(metrics.ttfo_ms.title, "p95"),
    heading(metrics.total_ms.title, "p95"),
  ];
  return table(`By ${dimension}`, "lvrrrrrrn", header, rows.map(cells));
}

function replicas({ cluster }: Serving): Child {
  if (!cluster) return null;
  return h(
    "p",
    { "data-cluster": cluster.up ? "up" : "down", class: "note" },
    cluster.up
      ? [
          badge("plain", countOf(cluster.replicas, "replica")),
          " The figures are of all that share this one's store. What is open or queued is its own.",
        ]
      : [
          badge("bad", "Redis is down"),
          " This replica goes on with its own cache, and keeps to its share of each limit.",
        ],
  );
}

/** A target that is busy or out has a row, though none of its requests has ended. */
function targetsOf(serving: Serving, { targets }: Selection): Row[] {
  const times = { p50: null, p95: null, p99: null };
  const counts = {
    requests: 0,
    failed: 0,
    cancelled: 0,
    failed_over: 0,
    met: 0,
    missed: 0,
    slow: 0,
  };
  const blank = { ...counts, wait_ms: times, total_ms: times, cost_usd: null, unpriced: 0 };
  const unseen = serving.targets
    .filter(({ cause, in_flight }) => cause !== null || (in_flight > 0 && location.search === ""))
    .filter(({ target }) => targets.every(({ name }) => name !== target));
  return [...targets, ...unseen.map(({ target }) => ({ ...blank, name: target }))];
}

export function traffic(context: Context, serving: Serving, selection: Selection): Child {
  const targets = targetsOf(serving, selection);
  const orders = {
    requests: (row: Row) => row.requests,
    slow: (row: Row) => row.wait_ms.p95 ?? row.wait_ms.p50 ?? 0,
    failed: (row: Row) => row.failed,
  };
  const lists: [Dimension, string, Row[]][] = [
    ["target", "Targets", targets],
    ["tenant", "Tenants", serving.key === null ? selection.tenants : []],
    ["model", "Models", selection.models.length > 1 ? selection.models : []],
  ];
  const [order = "requests", control] = choose(context, "traffic-order", "Order", [
    ["requests", "Busiest first"],
    ["slow", "Slowest first"],
    ["failed", "Most failed first"],
  ]);
  const sorted = (rows: Row[]) => [...rows].sort((a, b) => orders[order](b) - orders[order](a));
  const queued = (name: string) => serving.routes.find((each) => each.route === name)?.queued ?? 0;
  const any = selection.routes.length > 0;
  return section(
    "now",
    any ? countOf(selection.all.requests, "request") : "No requests",
    any
      ? "A request is inside its budget if it met every clause. Counts are exact, and times are within 1%."
      : "None ended in this time with these filters.",
    any && control,
    replicas(serving),
    any &&
      h(
        "dl",
        { class: "tiles" },
        selection.routes.slice(0, mostTiles).map((one) => route(one, queued(one.name))),
      ),
    lists.map(
      ([dimension, title, rows]) =>
        rows.some(({ name }) => name) && [
          h("h3", {}, title),
          shortened(context, dimension, sorted(rows), (some) =>
            breakdown(dimension, some, serving, selection),
          ),
        ],
    ),
  );
}
