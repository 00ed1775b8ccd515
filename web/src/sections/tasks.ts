import { legend, swatch } from "../chart";
import type { Stage, Task } from "../data";
import { type Child, note, section } from "../dom";
import { countOf, moment, ms } from "../format";
import { choose, type Context, wasChosen } from "../state";
import { mostRows, waterfall } from "../waterfall";

const slots: Record<Stage["kind"], number> = { model: 0, span: 1, tool: 7 };

// A live page's list moves on, and must not take the reader's choice with it.
let pinned: Task | undefined;
const keyOf = ({ started_at, trace_id }: Task) => `${started_at} ${trace_id ?? ""}`;

export function taskChart(id: string, task: Task): Child {
  return [
    waterfall(task.stages, {
      id,
      name: "The task's stages over time",
      end: task.total_ms,
      slotOf: ({ kind }) => slots[kind],
    }),
    legend([
      [swatch(slots.model, "■"), `model calls, ${ms(task.model_ms)}`],
      [swatch(slots.span, "■"), `the app's spans, ${ms(task.span_ms)}`],
      [swatch(slots.tool, "■"), `between calls (tools, or the user), ${ms(task.tool_ms)}`],
    ]),
    note(
      `Began ${moment(task.started_at)}${task.trace_id ? `, in trace ${task.trace_id}` : ""}.` +
        (task.stages.length > mostRows ? ` The first ${mostRows} stages are shown.` : ""),
    ),
  ];
}

export function tasks(context: Context, latest: Task[]): Child {
  if (latest.length === 0) return null;
  const kept = pinned && !latest.map(keyOf).includes(keyOf(pinned)) ? [pinned] : [];
  const all = [...latest, ...kept];
  const [chosen, control] = choose(
    context,
    "task-shown",
    "Task",
    all.map((each): [string, string] => [
      keyOf(each),
      `Task ${each.task}: ${countOf(each.calls, "call")}, ${ms(each.total_ms)}`,
    ]),
  );
  const task = all.find((each) => keyOf(each) === chosen);
  if (wasChosen("task-shown")) pinned = task;
  return (
    task &&
    section(
      "tasks",
      "The latest tasks",
      "Requests that share a trace or continue one conversation. The pale part of a call is its wait for a first output.",
      control,
      taskChart("task", task),
    )
  );
}
