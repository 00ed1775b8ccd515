import * as Plot from "@observablehq/plot";
import { chart } from "../chart";
import { type Child, h, section } from "../dom";
import { count, countOf, ms, or, percent } from "../format";
import { choose, type Context, groupBy, groupName, type Series } from "../state";

const days = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const hours = [...Array(24).keys()];
const shade = (share: number) =>
  `color-mix(in oklab, var(--heat-high) ${(100 * share).toFixed(1)}%, var(--heat-low))`;
const clock = (hour: number) => `${String(hour).padStart(2, "0")}:00`;

const periodsOf = (group: Series[]) => group.flatMap(({ view }) => view.week);

function unevenness([, group]: [string, Series[]]): number {
  const medians = periodsOf(group).flatMap(([, , , , [, p50]]) => p50 ?? []);
  return Math.max(...medians) / Math.min(...medians);
}

export function week(context: Context): Child {
  // Groups that differ only by hour or weekday share one heat map.
  const groups = groupBy(
    context.all.filter(({ view }) => view.week.length > 0),
    (series) => groupName(series, series.view.label, ["hour", "weekday"]),
  );
  const [name, whose] = choose(
    context,
    "week-series",
    "Result",
    groups.map(([each]) => [each, each]),
    [...groups].sort((a, b) => unevenness(b) - unevenness(a))[0]?.[0],
  );
  const group = groups.find(([each]) => each === name)?.[1];
  if (!group) return null;
  const budgeted = group.every(({ result }) => result.conditions.budget !== null);
  const [figure, what] = choose(context, "week-figure", "Figure", [
    ["median", "First output, median"],
    ["p95", "First output, p95"],
    budgeted ? ["missed", "Missed the budget"] : ["failed", "Failed"],
  ]);
  // The hours are binned in UTC, so a local zone is offered only if its offset is in whole hours.
  const ahead = -new Date().getTimezoneOffset() / 60;
  const zones: [string, string][] = [["0", "UTC"]];
  if (ahead !== 0 && Number.isInteger(ahead))
    zones.push([String(ahead), `UTC${ahead > 0 ? "+" : "−"}${Math.abs(ahead)}, as here now`]);
  const [zone, where] = choose(context, "week-zone", "Time zone", zones);

  const cells = periodsOf(group).map(([index, requests, failed, missed, [, p50, p95]]) => {
    const hour = (index + Number(zone) + 168) % 168;
    const value = { median: p50, p95, missed: missed / requests, failed: failed / requests }[
      figure ?? "median"
    ];
    return {
      order: hour,
      day: days[Math.floor(hour / 24)] ?? "",
      hour: hour % 24,
      value,
      requests,
      failed,
      missed,
      p50,
      p95,
    };
  });
  const timed = figure === "median" || figure === "p95";
  const known = cells.flatMap(({ value }) => value ?? []);
  // The top of the colour scale is at least 50% above its bottom, so that noise does not look like a pattern.
  const low = timed ? Math.min(...known) : 0;
  const high = Math.max(...known, timed ? low * 1.5 : 0.1);
  const format = timed ? ms : percent;

  return section(
    "week",
    "By hour and weekday",
    `${name ?? ""}, in ${zone === "0" ? "UTC" : "your time zone"}. A cross marks an hour in which over 5% failed.${figure === "p95" ? " A p95 takes 20 requests." : ""}`,
    [whose, what, where],
    chart("week", "A heat map by hour and weekday", (width) => {
      const upright = width < 560;
      const at = upright ? { x: "day", y: "hour" } : { x: "hour", y: "day" };
      const dayAxis = {
        type: "band",
        domain: days,
        label: null,
        tickSize: 0,
        padding: 0.08,
      } as const;
      const hourAxis = {
        ...dayAxis,
        domain: hours,
        ticks: hours.filter((hour) => hour % 3 === 0),
        tickFormat: clock,
      };
      return {
        height: upright ? 480 : 250,
        marginLeft: 46,
        marginRight: 2,
        marginTop: 4,
        marginBottom: 24,
        x: upright ? dayAxis : hourAxis,
        y: upright ? hourAxis : dayAxis,
        color: { type: "identity" },
        marks: [
          Plot.cell(
            days.flatMap((day) => hours.map((hour) => ({ day, hour }))),
            { ...at, stroke: "var(--line)", rx: 3 },
          ),
          Plot.cell(
            cells.filter(({ value }) => value !== null),
            {
              ...at,
              rx: 3,
              fill: ({ value }: { value: number }) => shade((value - low) / (high - low || 1)),
            },
          ),
          Plot.text(
            cells.filter(({ failed, requests }) => failed > 0.05 * requests),
            {
              ...at,
              text: () => "×",
              fill: "var(--text)",
              stroke: "var(--card)",
              strokeWidth: 2.5,
              fontSize: 14,
            },
          ),
        ],
        spots: cells
          .sort((a, b) => a.order - b.order)
          .map((cell) => ({
            x: upright ? cell.day : cell.hour,
            y: upright ? cell.hour : cell.day,
            lines: [
              `${cell.day} ${clock(cell.hour)}`,
              `Median ${or(cell.p50, ms)}, p95 ${or(cell.p95, ms)}`,
              `${countOf(cell.requests, "request")}, ${count(cell.failed)} failed${budgeted ? `, ${count(cell.missed)} missed the budget` : ""}`,
            ],
          })),
      };
    }),
    known.length > 0 &&
      h("p", { class: "scale" }, format(low), h("span", { "aria-hidden": "true" }), format(high)),
  );
}
