// Draws budget limits in a chart. If results have different limits, each line names its results.
import * as Plot from "@observablehq/plot";
import type { Metric } from "./data";
import { allMetrics, metrics } from "./format";
import { groupBy, type Series, standIn } from "./state";

export interface Limit {
  value: number;
  percentile: number;
  /** The results that have this limit. Empty if all of them do. */
  whose: string;
  colour: string;
}

function nameOf(owners: Series[], others: Series[]): string {
  // Use the route or target name if that alone identifies the owners, else their full labels.
  const names =
    (["route", "target"] as const)
      .map((key) => ({ key, own: new Set(owners.map(({ result }) => result.conditions[key])) }))
      .filter(
        ({ key, own }) =>
          !own.has(null) && others.every(({ result }) => !own.has(result.conditions[key])),
      )
      .map(({ own }) => [...own])[0] ?? owners.map(({ view }) => view.label);
  return `${names[0] ?? ""}${names.length > 1 ? ` and ${names.length - 1} more` : ""}`;
}

/** The limits on a metric. Where two waits are equal, a limit on one applies to both. */
export function limitsOn(metric: Metric, series: Series[]): Limit[] {
  const found = series.flatMap((owner) => {
    const shown = (each: Metric) =>
      each === "ttfo_ms" && owner.result.ttfo_ms.n === 0 ? "ttft_ms" : standIn(each, [owner]);
    const names = allMetrics
      .filter((each) => shown(each) === shown(metric))
      .map((each) => metrics[each].clause);
    return owner.result.clauses.flatMap(({ metric: name, limit, percentile }) =>
      limit !== null && names.includes(name) ? [{ owner, value: limit, percentile }] : [],
    );
  });
  return groupBy(found, ({ value }) => String(value)).flatMap(([value, same]) => {
    const owners = [...new Set(same.map(({ owner }) => owner))];
    // The phases of an `explain` experiment have no budget, so they do not count as differing.
    const others = series.filter(
      (each) =>
        !owners.includes(each) &&
        each.result.conditions.purpose === null &&
        each.result[metric].n > 0,
    );
    const [colour, ...more] = new Set(owners.map((owner) => owner.colour));
    return [...new Set(same.map(({ percentile }) => percentile))].map((percentile) => ({
      value: Number(value),
      percentile,
      whose: others.length > 0 ? nameOf(owners, others) : "",
      colour: others.length > 0 && colour && more.length === 0 ? colour : "var(--budget)",
    }));
  });
}

export function budgetLines(
  limits: Limit[],
  format: (value: number) => string,
  width: number,
): Plot.Markish[] {
  const lines = [...new Map(limits.map((limit) => [limit.value, limit])).values()];
  // Labels alternate between left and right, so that those of close lines do not overlap.
  return lines
    .sort((a, b) => b.value - a.value)
    .map(({ value, whose, colour }, i) => [
      Plot.ruleY([value], {
        stroke: colour,
        strokeDasharray: "6 4",
        strokeWidth: 1.5,
        ariaLabel: () => "budget",
      }),
      Plot.text([value], {
        y: () => value,
        text: () => `budget ${format(value)}${whose && `: ${whose}`}`,
        frameAnchor: i % 2 === 0 ? "left" : "right",
        lineAnchor: "bottom",
        dx: i % 2 === 0 ? 6 : -16,
        dy: -5,
        lineWidth: (width - 110) / 13,
        textOverflow: "ellipsis",
        fill: "var(--budget)",
        stroke: "var(--card)",
        strokeWidth: 4,
        fontWeight: 600,
      }),
    ]);
}
