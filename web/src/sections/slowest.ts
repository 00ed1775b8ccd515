import * as Plot from "@observablehq/plot";
import { chart, legend, lineKey, timeAxis } from "../chart";
import type { Request, Slowest } from "../data";
import { type Child, h, note, section } from "../dom";
import { count, metrics, moment, ms, or } from "../format";
import { answered, choose, type Context, decidingMetric, nounOf, ownResults } from "../state";

const mostRows = 8;
// A failure counts as slow past this, if there is no successful request to compare it with.
const slowFailureMs = 1000;
const endOf = (request: Request) =>
  (request.status === "ok" ? request.total_ms : request.duration_ms) ?? request.total_ms ?? 0;
const waitOf = (request: Request) =>
  request.ttfo_ms ?? (request.status === "ok" ? request.ttft_ms : request.duration_ms) ?? 0;
const timedOut = (request: Request) => request.status === "timeout";
const neverBegan = (request: Request) => timedOut(request) && request.ttfo_ms === null;

function describe(label: string, request: Request, generates: boolean): string[] {
  const lines = [`${label}, #${request.id}`, moment(request.at)];
  const { ttft_ms, ttfo_ms, total_ms } = request;
  if (ttft_ms !== null && (generates || ttft_ms !== ttfo_ms))
    lines.push(`${metrics.ttft_ms.title} ${ms(ttft_ms)}`);
  if (ttft_ms !== null && ttfo_ms !== (generates ? ttft_ms : total_ms))
    lines.push(`${metrics.ttfo_ms.title} ${or(ttfo_ms, ms)}`);
  if (request.status !== "ok")
    return [...lines, `Failed after ${ms(endOf(request))}: ${request.error ?? request.status}`];
  if (!generates) return [...lines, `${metrics.total_ms.title} ${ms(endOf(request))}`];
  return [
    ...lines,
    `Whole reply ${ms(endOf(request))}, longest gap ${or(request.max_gap_ms, ms)}`,
    `${or(request.input_tokens, count)} tokens in, ${or(request.output_tokens, count)} out`,
  ];
}

function caption(request: Request, toBegin: boolean, generates: boolean): string {
  if (request.status === "ok")
    return toBegin ? `began after ${ms(waitOf(request))}` : `took ${ms(endOf(request))}`;
  const ending = `${timedOut(request) ? "timed out" : "failed"} after ${ms(endOf(request))}`;
  return generates && request.ttft_ms === null ? `no token, ${ending}` : ending;
}

/** Failures take at most half of the rows, and only if they were slow. */
function pick({ succeeded, failed }: Slowest, time: (request: Request) => number, rows: number) {
  const last = succeeded.slice(0, rows).at(-1);
  const slow = failed
    .filter((request) => timedOut(request) || time(request) > (last ? time(last) : slowFailureMs))
    .slice(0, Math.ceil(rows / 2));
  return [...slow, ...succeeded.slice(0, Math.max(1, rows - slow.length))];
}

export function slowest(context: Context): Child {
  const { shown } = context;
  const all = ownResults(context);
  // A span holds no arrivals of tokens.
  const generates = all.some(({ view }) => view.generates && !view.traced);
  // Other replies come whole, so to begin is to finish.
  const streams = generates || all.some(({ view }) => view.first_metric === "ttfo_ms");
  const anyWait = all.some(
    ({ result, view }) => answered(result) || view.slowest_to_begin.failed.some(timedOut),
  );
  if (!anyWait) return null;
  const deciding = decidingMetric(context);
  const [by, control] = choose(
    context,
    "slowest-by",
    "Slowest to",
    streams
      ? [
          ["end", "Slowest to finish"],
          ["begin", "Slowest to begin"],
        ]
      : [["end", ""]],
    deciding === "ttft_ms" || deciding === "ttfo_ms" || (!generates && !deciding) ? "begin" : "end",
  );
  const toBegin = by === "begin";
  const time = toBegin ? waitOf : endOf;
  const leads = (request: Request) => Number(toBegin && neverBegan(request));
  // Each result has its share of the rows, so that one slow result does not hide the others.
  const each = Math.max(1, Math.floor(mostRows / shown.length));
  const rows = shown
    .flatMap(({ view, colour }) =>
      pick(toBegin ? view.slowest_to_begin : view.slowest_to_end, time, each).map((request) => ({
        label: view.label,
        colour,
        request,
      })),
    )
    .sort((a, b) => leads(b.request) - leads(a.request) || time(b.request) - time(a.request));

  // A long timeout is cut off at the edge, or the other bars would be too short to read.
  const ends = rows.map(({ request }) => endOf(request));
  const replies = ends.filter((_, i) => rows[i]?.request.status === "ok");
  const edge = Math.min(Math.max(1e-3, ...ends), 2 * (Math.max(0, ...replies) || Infinity));
  const placed = rows.map((row, y) => {
    const end = Math.min(endOf(row.request), edge);
    const first = generates ? row.request.ttft_ms : streams ? row.request.ttfo_ms : 0;
    return { ...row, y, first: Math.min(first ?? end, end), end };
  });
  type Row = (typeof placed)[number];
  const thinking = placed.filter(
    ({ request }) => generates && request.ttfo_ms !== null && request.ttfo_ms !== request.ttft_ms,
  );
  const bare = placed.filter(
    ({ request }) => !generates || (request.ttft_ms !== null && !request.marks.length),
  );
  const broken = placed.filter(({ request }) => request.status !== "ok");
  const isCut = ({ request }: Row) => endOf(request) > edge;
  const bar = { y: "y", x1: "first", x2: "end", fill: "colour" };

  return section(
    "slowest",
    generates ? "The slowest requests, token by token" : `The slowest ${nounOf(context)}s`,
    generates
      ? "A tick for each arrival of tokens, thinned in long replies. A gap between ticks is a stall."
      : "",
    control,
    chart("slowest", "Timelines of the slowest requests", (width) => ({
      height: 50 + 42 * Math.max(1, placed.length),
      marginTop: 2,
      marginBottom: 28,
      marginLeft: 14,
      x: { ...timeAxis(edge * 1.02, width / 110), clamp: true },
      y: {
        type: "band",
        domain: placed.map(({ y }) => y),
        axis: null,
        paddingInner: 0.6,
        paddingOuter: 0.3,
        align: 0.85,
      },
      color: { type: "identity" },
      marks: [
        Plot.text(placed, {
          y: "y",
          text: ({ label, request }: Row) =>
            `#${count(request.id)} ${caption(request, toBegin, generates)}${all.length > 1 ? ` · ${label}` : ""}`,
          frameAnchor: "left",
          dy: -17,
          lineWidth: (width - 20) / 12.5,
          textOverflow: "ellipsis",
          fill: ({ request }: Row) => (request.status === "ok" ? "var(--soft)" : "var(--bad)"),
          stroke: "var(--card)",
          strokeWidth: 3,
        }),
        Plot.ruleY(placed, {
          y: "y",
          x1: 0,
          x2: "first",
          stroke: "var(--soft)",
          strokeWidth: 3,
          strokeOpacity: 0.6,
        }),
        Plot.barX(placed, { ...bar, fillOpacity: 0.14 }),
        Plot.barX(bare, { ...bar, fillOpacity: 0.45 }),
        Plot.tickX(
          placed.flatMap(({ request, y, colour }) =>
            request.marks.flatMap(([x]) =>
              generates && x <= edge * 1.02 ? [{ x, y, colour }] : [],
            ),
          ),
          { x: "x", y: "y", stroke: "colour", strokeWidth: 1.5 },
        ),
        Plot.dot(thinking, {
          y: "y",
          x: ({ request }: Row) => request.ttfo_ms,
          symbol: "diamond",
          r: 5,
          fill: "var(--text)",
          stroke: "var(--card)",
        }),
        Plot.text(broken, {
          y: "y",
          x: "end",
          text: (row: Row) => (isCut(row) ? "»" : "×"),
          fill: "var(--bad)",
          fontSize: 22,
          fontWeight: 700,
          dy: -2,
        }),
      ],
      spots: placed.flatMap(({ label, request, y, first, end }) =>
        [...new Set([first, end])].map((x) => ({
          x,
          y,
          lines: describe(label, request, generates),
        })),
      ),
    })),
    legend([
      streams && [
        lineKey("waiting"),
        `waiting for the ${generates ? "first token" : metrics.ttfo_ms.title.toLowerCase()}`,
      ],
      thinking.length > 0 && ["◆ ", "reasoning ends"],
      !broken.every(isCut) && [h("span", { class: "swatch bad-text" }, "×"), "failed"],
      broken.some(isCut) && [h("span", { class: "swatch bad-text" }, "»"), "failed, past the edge"],
    ]),
    generates &&
      bare.length > 0 &&
      note("A plain bar is a reply whose tokens' times were not kept."),
  );
}
