// What the selection cost, what its techniques saved, and how near each key is to its limits.
import { badge, type Child, h, section } from "../dom";
import { count, countOf, ms, or, share, signed, usd } from "../format";
import type { Context } from "../state";
import { heading, table } from "../table";
import type { Priced, Row, Selection, Serving } from "./data";
import type { Dimension } from "./filters";
import { nameOf, shortened } from "./traffic";

const unknown = (n: number) => n > 0 && [" ", badge("unsure", `${count(n)} unknown`)];

function costs(context: Context, dimension: Dimension, rows: Row[], all: Priced): Child {
  if (!rows.some(({ name }) => name)) return null;
  const dearest = [...rows].sort((a, b) => (b.cost_usd ?? 0) - (a.cost_usd ?? 0));
  const cells = ({ name, cost_usd, unpriced }: Row) => [
    [nameOf(dimension, name), unknown(unpriced)],
    or(cost_usd, usd),
    or(cost_usd, (cost) => share(cost, all.cost_usd ?? 0)),
  ];
  const draw = (some: Row[]) =>
    table(`Spend by ${dimension}`, "lrr", [`By ${dimension}`, "Cost", "Share"], some.map(cells));
  return h("div", {}, shortened(context, `spend-${dimension}`, dearest, draw));
}

function limits(serving: Serving): Child {
  const tile = ({ key, period, spent_usd, limit_usd }: Serving["limits"][number]) =>
    h(
      "div",
      { class: "tile" },
      h("dt", {}, key, " ", spent_usd >= 0.8 * limit_usd && badge("unsure", "near its limit")),
      h(
        "dd",
        {},
        h("strong", {}, usd(spent_usd)),
        h("small", {}, `of ${usd(limit_usd)} ${period === "day" ? "today" : "this month"}`),
      ),
    );
  return (
    serving.limits.length > 0 && [
      h("h3", {}, "Dollar limits"),
      h("dl", { class: "tiles" }, serving.limits.map(tile)),
    ]
  );
}

function techniques(serving: Serving, selection: Selection): Child {
  const paused = (name: string) =>
    serving.routes.some(({ route, semantic_paused }) => route === name && semantic_paused);
  const rows = selection.routes.flatMap(({ name, techniques: all }) =>
    all.map((used) => [
      name,
      [
        used.technique.replace("_", " "),
        used.technique === "semantic_cache" && paused(name) && [" ", badge("bad", "paused")],
        used.technique === "hedge" && [" ", badge("plain", `${count(used.won)} won`)],
        used.cut_short > 0 && [" ", badge("unsure", `${count(used.cut_short)} cut short`)],
      ],
      count(used.requests),
      [
        used.technique === "hedge" && used.saved_ms !== null && "at least ",
        or(used.saved_ms, signed(ms)),
      ],
      [or(used.saved_usd, signed(usd)), used.saved_usd !== null && unknown(used.unpriced)],
    ]),
  );
  const header = [
    "Route",
    "Technique",
    "Requests",
    heading("Time saved", "estimate, in all"),
    heading("Money saved", "net of its cost"),
  ];
  return (
    rows.length > 0 && [
      h("h3", {}, "What the techniques saved"),
      table("Techniques", "lvrrr", header, rows),
    ]
  );
}

export function spend(context: Context, serving: Serving, selection: Selection): Child {
  const { all } = selection;
  if (selection.routes.length + serving.limits.length === 0) return null;
  const lacking = `The cost of ${countOf(all.unpriced, "answer")} is unknown, for want of a price or of usage.`;
  return section(
    "spend",
    all.cost_usd === null
      ? "Spend"
      : `${all.unpriced > 0 ? "At least " : ""}${usd(all.cost_usd)} spent`,
    all.unpriced > 0 ? lacking : "By the targets' prices, with the gateway's own calls included.",
    null,
    all.cost_usd !== null &&
      h(
        "div",
        { class: "columns narrow" },
        serving.key === null && costs(context, "tenant", selection.tenants, all),
        costs(context, "route", selection.routes, all),
        costs(context, "model", selection.models, all),
      ),
    limits(serving),
    techniques(serving, selection),
  );
}
