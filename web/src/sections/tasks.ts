import * as Plot from "@observablehq/plot";
import { chart, colour, legend, swatch, timeAxis } from "../chart";
import type { Stage, Task } from "../data";
import { type Child, note, section } from "../dom";
import { countOf, moment, ms } from "../format";
import { choose, type Context } from "../state";

const slots: Record<Stage["kind"], number> = { model: 0, span: 1, tool: 7 };
const mostRows = 60;

function describe(stage: Stage): string[] {
  const lines = [stage.name, `${ms(stage.ms)}, from ${ms(stage.start_ms)}`];
  if (stage.queue_ms) lines.push(`Queued for ${ms(stage.queue_ms)}`);
  if (stage.ttft_ms !== null) lines.push(`First token after ${ms(stage.ttft_ms)}`);
  if (stage.status !== null && stage.status !== "ok") lines.push(stage.status.replace("_", " "));
  return lines;
}

function waterfall(task: Task): Child {
  const rows = task.stages.slice(0, mostRows).map((stage, y) => ({
    ...stage,
    y,
    first: stage.start_ms + (stage.ttft_ms ?? 0),
    end: stage.start_ms + stage.ms,
    fill: colour(slots[stage.kind]),
    label: stage.name.length > 16 ? `${stage.name.slice(0, 15)}…` : stage.name,
  }));
  const failed = rows.filter(({ status }) => status !== null && status !== "ok");
  return chart("task", "The task's stages over time", (width) => ({
    height: 40 + 26 * rows.length,
    marginTop: 6,
    marginBottom: 28,
    marginLeft: 16 + 7 * Math.max(...rows.map(({ label }) => label.length)),
    x: timeAxis(task.total_ms * 1.02, width / 130),
    y: {
      type: "band",
      domain: rows.map(({ y }) => y),
      tickFormat: (y: number) => rows[y]?.label ?? "",
      label: null,
      tickSize: 0,
      padding: 0.3,
    },
    color: { type: "identity" },
    marks: [
      Plot.barX(rows, { y: "y", x1: "start_ms", x2: "first", fill: "fill", fillOpacity: 0.35 }),
      Plot.barX(rows, { y: "y", x1: "first", x2: "end", fill: "fill", insetRight: -1 }),
      Plot.dot(failed, {
        y: "y",
        x: "end",
        symbol: "times",
        r: 6,
        stroke: "var(--bad)",
        strokeWidth: 2.5,
      }),
    ],
    spots: rows.map((row) => ({ x: (row.start_ms + row.end) / 2, y: row.y, lines: describe(row) })),
  }));
}

export function tasks(context: Context, all: Task[]): Child {
  if (all.length === 0) return null;
  const [chosen, control] = choose(
    context,
    "task-shown",
    "Task",
    all.map(({ task, calls, total_ms }): [string, string] => [
      String(task),
      `Task ${task}: ${countOf(calls, "call")}, ${ms(total_ms)}`,
    ]),
  );
  const task = all.find((each) => String(each.task) === chosen);
  return (
    task &&
    section(
      "tasks",
      "The latest tasks",
      "Requests that share a trace or continue one conversation. The pale part of a call is its wait for a first token.",
      control,
      waterfall(task),
      legend([
        [swatch(slots.model, "■"), `model calls, ${ms(task.model_ms)}`],
        [swatch(slots.span, "■"), `the app's spans, ${ms(task.span_ms)}`],
        [swatch(slots.tool, "■"), `between calls (tools, or the user), ${ms(task.tool_ms)}`],
      ]),
      note(
        `Began ${moment(task.started_at)}${task.trace_id ? `, in trace ${task.trace_id}` : ""}.` +
          (task.stages.length > mostRows ? ` The first ${mostRows} stages are shown.` : ""),
      ),
    )
  );
}
