import type { Serving } from "../data";
import { badge, type Child, h, section } from "../dom";
import { count, countOf, moment, ms, or, signed, usd } from "../format";
import { heading, table } from "../table";

function route(one: Serving["routes"][number]): Child {
  const judged = one.met + one.missed;
  const events = [
    [one.failed, "failed"],
    [one.hedged, "hedged"],
    [one.failed_over, "failed over"],
    [one.queued ?? 0, "queued now"],
  ] as const;
  // Rounded down, so that one miss never reads as 100%.
  const inside = `${Math.floor((1000 * one.met) / judged) / 10}%`;
  return h(
    "div",
    { class: "tile", "data-route": one.route },
    h("dt", {}, one.route, " ", badge("plain", one.budget ?? "no budget")),
    h(
      "dd",
      {},
      h("strong", {}, judged > 0 ? inside : count(one.requests)),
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

function target(one: Serving["targets"][number]): Child {
  const { target: name, in_flight, paused, cause, ejected_at } = one;
  const state = cause
    ? badge("bad", causes[cause])
    : paused && badge("unsure", "asked for a pause");
  const since = ejected_at ? ` · out since ${moment(ejected_at)}` : "";
  return h(
    "div",
    { class: "tile" },
    h("dt", {}, name, " ", state),
    h("dd", {}, h("strong", {}, count(in_flight)), h("small", {}, `open now${since}`)),
  );
}

function techniques(serving: Serving): Child {
  const rows = serving.routes.flatMap((one) =>
    one.techniques.map((used) => [
      one.route,
      [
        used.technique.replace("_", " "),
        used.technique === "semantic_cache" && one.semantic_paused && [" ", badge("bad", "paused")],
        used.cut_short > 0 && [" ", badge("unsure", `${count(used.cut_short)} cut short`)],
      ],
      count(used.requests),
      or(used.saved_ms, signed(ms)),
      [
        or(used.saved_usd, signed(usd)),
        used.saved_usd !== null &&
          used.unpriced > 0 && [" ", badge("unsure", `${count(used.unpriced)} unknown`)],
      ],
    ]),
  );
  return (
    rows.length > 0 && [
      h("h3", {}, "Techniques"),
      table(
        "Techniques",
        "lvrrr",
        [
          "Route",
          "Technique",
          "Requests",
          heading("Time saved", "estimate, in all"),
          heading("Money saved", "net of its cost"),
        ],
        rows,
      ),
    ]
  );
}

function replicas({ cluster }: Serving): Child {
  if (!cluster) return null;
  return h(
    "p",
    { "data-cluster": cluster.up ? "up" : "down" },
    cluster.up
      ? [
          badge("plain", countOf(cluster.replicas, "replica")),
          " These figures are for this replica.",
        ]
      : [
          badge("bad", "Redis is down"),
          " This replica goes on with its own cache, and keeps to its share of each limit.",
        ],
  );
}

export function routes(serving: Serving): Child {
  if (serving.routes.length === 0) return null;
  return section(
    "now",
    "Routes",
    "Since the gateway started. A request is inside its budget if it met every clause.",
    null,
    replicas(serving),
    h("dl", { class: "tiles" }, serving.routes.map(route)),
    techniques(serving),
    serving.targets.length > 0 && [
      h("h3", {}, "Targets"),
      h("dl", { class: "tiles" }, serving.targets.map(target)),
    ],
  );
}
