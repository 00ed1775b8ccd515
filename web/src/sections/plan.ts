import * as Plot from "@observablehq/plot";
import { chart, colour, legend, swatch, symbol, valueAxis } from "../chart";
import type { Distribution, Interval, Verdict } from "../data";
import { badge, type Child, facts, figure, h, section } from "../dom";
import { bounds, count, countOf, ms, none, or, short, shortMs, tones, usd } from "../format";
import { budgetLines } from "../limits";
import { choose, type Context, groupBy } from "../state";
import { heading, table } from "../table";

type Figure = "ttft_ms" | "total_ms";
type Figures = Record<Figure, Distribution>;

interface Scenario extends Figures {
  target: string;
  replicas: number;
  with: string[];
  verdict: Verdict | null;
  overloaded: boolean;
  cost_usd_per_1k: number | null;
}

interface Target {
  target: string;
  trusted: boolean;
  model: { facts: { label: string; text: string }[] } | null;
  checks: {
    load: string;
    requests: number;
    close: boolean;
    measured: Figures;
    modelled: Figures;
  }[];
}

export interface Plan {
  scale: number;
  clauses: { metric: string; percentile: number; limit: number | null }[];
  scenarios: Scenario[];
  targets: Target[];
  limits: string[];
}

const titles: Record<Figure, string> = { ttft_ms: "First token", total_ms: "Whole reply" };
const figures = Object.keys(titles) as Figure[];
const words: Record<Verdict, string> = { pass: "fits", fail: "misses", undecided: "undecided" };

const nameOf = ({ targets }: Plan, { target, with: changes }: Scenario) =>
  [targets.length > 1 && target, changes.length > 0 ? `with ${changes.join(" + ")}` : "as it is"]
    .filter(Boolean)
    .join(", ");

const range = (interval: Interval) =>
  interval.every((end) => end === null) ? "not known" : bounds(interval, ms);

function cell(scenario: Scenario, place: number, key: Figure): Child {
  const { p95, intervals } = scenario[key];
  if (scenario.overloaded) return "grows without end";
  if (p95 === null) return range(intervals.p95);
  return [
    figure(`scenarios.${place}.${key}.p95`, p95, ms),
    " ",
    h("span", { class: "soft bounds" }, `(${range(intervals.p95)})`),
  ];
}

function byReplicas(plan: Plan, key: Figure): Child {
  const drawn = plan.scenarios.filter((each) => !each.overloaded && each[key].p95 !== null);
  const counts = [...new Set(drawn.map(({ replicas }) => replicas))].sort((a, b) => a - b);
  if (drawn.length < 2) return null;
  const groups = groupBy(drawn, (each) => nameOf(plan, each));
  const points = groups.flatMap(([name, own], slot) =>
    own.map((each) => ({
      name,
      slot,
      x: counts.indexOf(each.replicas) + (0.5 * (slot - (groups.length - 1) / 2)) / groups.length,
      y: each[key].p95,
      interval: each[key].intervals.p95,
      replicas: each.replicas,
    })),
  );
  const limits = plan.clauses.flatMap(({ metric, percentile, limit }) =>
    limit !== null && (key === "total_ms" ? ["total"] : ["ttft", "ttfo"]).includes(metric)
      ? [{ value: limit, percentile, whose: "", colour: "var(--budget)" }]
      : [],
  );
  const values = [
    ...points.flatMap(({ y, interval }) => [y, ...interval]),
    ...limits.map(({ value }) => value),
  ];
  return [
    chart("forecast", `${titles[key]} at p95, by replicas`, (width) => ({
      height: 260,
      x: {
        domain: [-0.5, counts.length - 0.5],
        ticks: [...counts.keys()],
        tickFormat: (place: number) => or(counts[place], count),
        label: "replicas",
        labelArrow: false,
        labelAnchor: "center",
        tickSize: 0,
      },
      y: valueAxis(values, shortMs),
      marks: [
        budgetLines(limits, shortMs, width),
        points.map(({ x, y, slot, interval: [low, high] }) => [
          Plot.ruleX([x], {
            x,
            y1: low ?? y,
            y2: high ?? y,
            stroke: colour(slot),
            strokeWidth: 2,
          }),
          Plot.dot([[x, y]], { fill: colour(slot), symbol: symbol(slot), r: 5 }),
        ]),
      ],
      spots: points.map(({ x, y, name, replicas, interval }) => ({
        x,
        y,
        lines: [`${countOf(replicas, "replica")}, ${name}`, `${or(y, ms)} (${range(interval)})`],
      })),
    })),
    groups.length > 1 && legend(groups.map(([name], slot) => [swatch(slot), name])),
  ];
}

function forecasts(context: Context, plan: Plan): Child {
  const [key = "ttft_ms", control] = choose(
    context,
    "forecast-figure",
    "Figure",
    figures.map((each) => [each, titles[each]]),
  );
  const drawing = byReplicas(plan, key);
  return section(
    "forecasts",
    plan.scale === 1 ? "This traffic" : `${short(plan.scale)} times this traffic`,
    "Forecasts of p95, with 90% intervals. None of these was measured.",
    drawing && control,
    drawing,
    table(
      "Forecasts",
      "lvrrr",
      [
        "",
        "",
        ...figures.map((each) => heading(titles[each], "p95")),
        heading("Cost", "per 1,000"),
      ],
      plan.scenarios.map((each, place) => [
        `${countOf(each.replicas, "replica")}, ${nameOf(plan, each)}`,
        each.verdict && badge(tones[each.verdict], words[each.verdict]),
        ...figures.map((column) => cell(each, place, column)),
        each.cost_usd_per_1k === null ? none : usd(each.cost_usd_per_1k),
      ]),
    ),
  );
}

function model({ target, model: fitted, checks }: Target, place: number): Child {
  const columns = figures.flatMap((key) => (["p50", "p95"] as const).map((at) => ({ key, at })));
  return (
    fitted &&
    section(
      `model-${place}`,
      `The model of one replica of ${target}`,
      "And how well it reproduces each load that was measured. Each figure is measured / modelled.",
      null,
      facts(fitted.facts.map(({ label, text }) => [label, text])),
      table(
        `Checks of ${target}`,
        "lvrrrrr",
        [
          "",
          "",
          "Requests",
          ...columns.map(({ key, at }) => heading(titles[key], at === "p50" ? "median" : at)),
        ],
        checks.map(({ load, close, requests, measured, modelled }) => [
          load,
          close ? badge("quiet", "close") : badge("unsure", "far off"),
          count(requests),
          ...columns.map(
            ({ key, at }) => `${or(measured[key][at], ms)} / ${or(modelled[key][at], ms)}`,
          ),
        ]),
      ),
    )
  );
}

export function planning(context: Context, plan: Plan): Child {
  return [
    plan.targets.some(({ trusted }) => trusted) && forecasts(context, plan),
    plan.limits.length > 0 &&
      section(
        "limits",
        "What the data cannot tell",
        "",
        null,
        h(
          "ul",
          {},
          plan.limits.map((limit) => h("li", {}, limit)),
        ),
      ),
    plan.targets.map(model),
  ];
}
