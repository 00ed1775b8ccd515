// Single requests: those that a search found, the slowest, and the latest that failed.
import { link } from "../address";
import { colour, legend, swatch } from "../chart";
import type { Stage } from "../data";
import { badge, type Child, facts, h, note, section } from "../dom";
import { count, countOf, metrics, moment, ms, or } from "../format";
import { taskChart } from "../sections/tasks";
import { table } from "../table";
import { waterfall } from "../waterfall";
import type { Found, Listed, Selection } from "./data";

const slots: Record<Stage["kind"], number> = { model: 0, span: 1, tool: 5 };
const kinds = { model: "an attempt at a target", span: "the app's spans", tool: "the queue" };
const statusOf = (status: string) =>
  badge(
    status === "ok" ? "good" : status === "cancelled" ? "plain" : "bad",
    status.replace("_", " "),
  );

function request(found: Extract<Found, { id: string }>, place: number): Child {
  const one = found.requests[place];
  if (!one) return null;
  const present = new Set(one.stages.map(({ kind }) => kind));
  return [
    h("h3", {}, one.target, " ", statusOf(one.status)),
    facts(one.facts),
    one.trace_id !== null &&
      one.trace_id !== found.id &&
      h("p", { class: "note" }, link({ id: one.trace_id }, "Find the rest of its trace")),
    waterfall(one.stages, {
      id: `request-${place}`,
      name: "The request's stages over time",
      end: Math.max(...one.stages.map((stage) => stage.start_ms + stage.ms)),
      slotOf: ({ kind }) => slots[kind],
    }),
    legend([
      ...[...present].map((kind): [Child, string] => [swatch(slots[kind], "■"), kinds[kind]]),
      [
        h("span", { class: "swatch", style: `color:${colour(0)};opacity:0.3` }, "■"),
        "waiting for a first token",
      ],
    ]),
  ];
}

export function searched(found: Found | null): Child {
  if (!found) return null;
  const close = link({ id: null }, "Close");
  if ("error" in found) return section("found", "No answer", found.error, close);
  if (found.found + found.tasks.length === 0)
    return section(
      "found",
      "No request has that id",
      `Nothing that you may see is stored with the id ${found.id}. A request is stored when it ends.`,
      close,
    );
  return section(
    "found",
    found.found === 1
      ? "What happened to this request"
      : `${found.all_found ? "" : "At least "}${countOf(found.found, "request")} with this id`,
    found.id,
    close,
    found.tasks.map((task, i) => [
      h("h3", {}, "The whole task"),
      taskChart(`found-task-${i}`, task),
    ]),
    found.requests.map((_, place) => request(found, place)),
    found.found > found.requests.length &&
      note(`${count(found.requests.length)} are shown. tokenpace runs show --json gives them all.`),
  );
}

function list(name: string, rows: Listed[], title: string, cells: (one: Listed) => Child[]): Child {
  return (
    rows.length > 0 &&
    h(
      "div",
      {},
      table(
        name,
        "llrn",
        [name, "Target", title],
        rows.map((one) => [
          one.id === null ? moment(one.at) : link({ id: one.id }, moment(one.at)),
          h("span", { class: "clipped" }, one.target),
          ...cells(one),
        ]),
      ),
    )
  );
}

export function notable({ slowest, failed }: Selection): Child {
  if (slowest.length + failed.length === 0) return null;
  const whose = ({ route, tenant }: Listed) => [route, tenant].filter(Boolean).join(" · ");
  return section(
    "notable",
    "Requests to look at",
    "Click one to see what happened to it.",
    null,
    h(
      "div",
      { class: "columns" },
      list("The slowest", slowest, metrics.ttfo_ms.title, (one) => [
        or(one.wait_ms, ms),
        whose(one),
      ]),
      list("The latest that failed", failed, "After", (one) => [
        or(one.duration_ms, ms),
        `${whose(one)} · ${one.error ?? one.status}`,
      ]),
    ),
  );
}
