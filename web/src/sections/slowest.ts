import * as Plot from "@observablehq/plot";
import { chart, colour, legend, lineKey, swatch } from "../chart";
import type { Request } from "../data";
import { type Child, note, section } from "../dom";
import { count, moment, ms, or, shortMs } from "../format";
import { choose, type Context } from "../state";

const endOf = (request: Request) =>
  (request.status === "ok" ? request.total_ms : request.duration_ms) ?? request.total_ms ?? 0;
const waitOf = (request: Request) => request.ttfo_ms ?? request.ttft_ms ?? 0;

function describe(label: string, request: Request): string[] {
  const lines = [`${label}, request ${request.id}`, moment(request.at)];
  if (request.ttft_ms !== null)
    lines.push(
      `First token ${ms(request.ttft_ms)}${request.ttfo_ms === request.ttft_ms ? "" : `, first output ${or(request.ttfo_ms, ms)}`}`,
    );
  if (request.status !== "ok")
    return [...lines, `Failed after ${ms(endOf(request))}: ${request.error ?? request.status}`];
  return [
    ...lines,
    `Whole reply ${ms(endOf(request))}, longest gap ${or(request.max_gap_ms, ms)}`,
    `${or(request.input_tokens, count)} tokens in, ${or(request.output_tokens, count)} out`,
  ];
}

export function slowest(context: Context): Child {
  const [by, control] = choose(context, "slowest-by", "Slowest to", [
    ["end", "Slowest to finish"],
    ["begin", "Slowest to begin"],
  ]);
  const time = by === "end" ? endOf : waitOf;
  // Each result has its share of the rows, so that one slow result does not hide the others.
  const each = Math.max(1, Math.floor(8 / context.shown.length));
  const rows = context.shown
    .flatMap(({ view, slot }) =>
      (by === "end" ? view.slowest_to_end : view.slowest_to_begin)
        .slice(0, each)
        .map((request) => ({ label: view.label, slot, request })),
    )
    .sort((a, b) => time(b.request) - time(a.request))
    .map((row, y) => ({
      ...row,
      y,
      first: row.request.ttft_ms ?? endOf(row.request),
      end: endOf(row.request),
    }));
  if (!context.all.some(({ result }) => result.ttft_ms.n > 0)) return null;
  type Row = (typeof rows)[number];
  const tint = ({ slot }: { slot: number }) => colour(slot);
  const thinking = rows.filter(
    ({ request }) => request.ttft_ms !== null && request.ttfo_ms !== request.ttft_ms,
  );
  const bare = rows.filter(({ request }) => request.ttft_ms !== null && request.marks.length === 0);
  const broken = rows.filter(({ request }) => request.status !== "ok");

  return section(
    "slowest",
    "The slowest requests, token by token",
    "A tick for each arrival of tokens, thinned in long replies. A gap between ticks is a stall.",
    control,
    chart("slowest", "Timelines of the slowest requests", (width) => ({
      height: 40 + 32 * rows.length,
      marginTop: 6,
      marginBottom: 28,
      marginLeft: 20 + 7.5 * Math.max(3, ...rows.map(({ request }) => count(request.id).length)),
      x: {
        domain: [0, Math.max(1e-3, ...rows.map(({ end }) => end)) * 1.02],
        tickFormat: shortMs,
        ticks: width / 110,
        label: null,
        grid: true,
        tickSize: 0,
      },
      y: {
        type: "band",
        domain: rows.map(({ y }) => y),
        tickFormat: (y: number) => `#${count(rows[y]?.request.id ?? 0)}`,
        label: null,
        tickSize: 0,
        padding: 0.35,
      },
      color: { type: "identity" },
      marks: [
        Plot.ruleY(rows, {
          y: "y",
          x1: 0,
          x2: "first",
          stroke: "var(--soft)",
          strokeWidth: 3,
          strokeOpacity: 0.6,
        }),
        Plot.barX(rows, { y: "y", x1: "first", x2: "end", fill: tint, fillOpacity: 0.14 }),
        Plot.barX(bare, { y: "y", x1: "first", x2: "end", fill: tint, fillOpacity: 0.45 }),
        Plot.tickX(
          rows.flatMap(({ request, y, slot }) => request.marks.map(([x]) => ({ x, y, slot }))),
          { x: "x", y: "y", stroke: tint, strokeWidth: 1.5 },
        ),
        Plot.dot(thinking, {
          y: "y",
          x: ({ request, end }: Row) => request.ttfo_ms ?? end,
          symbol: "diamond",
          r: 5,
          fill: "var(--text)",
          stroke: "var(--card)",
        }),
        Plot.dot(broken, {
          y: "y",
          x: "end",
          symbol: "times",
          r: 6,
          stroke: "var(--bad)",
          strokeWidth: 2.5,
        }),
      ],
      spots: rows.flatMap(({ label, request, y, first, end }) =>
        [...new Set([first, end])].map((x) => ({ x, y, lines: describe(label, request) })),
      ),
    })),
    legend([
      [lineKey("waiting"), "waiting for the first token"],
      ...context.shown.map(({ slot, view }): [Child, string] => [swatch(slot, "|||"), view.label]),
      ...(thinking.length > 0 ? [["◆ ", "reasoning ends"] as [Child, string]] : []),
      ...(broken.length > 0 ? [["× ", "failed"] as [Child, string]] : []),
    ]),
    bare.length > 0 && note("A plain bar is a reply whose tokens' times were not kept."),
  );
}
