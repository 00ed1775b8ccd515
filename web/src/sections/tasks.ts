import { legend, swatch } from "../chart";
import type { Stage, Task } from "../data";
import { type Child, note, section } from "../dom";
import { countOf, moment, ms } from "../format";
import { choose, type Context } from "../state";
import { mostRows, waterfall } from "../waterfall";

const slots: Record<Stage["kind"], number> = { model: 0, span: 1, tool: 7 };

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
      "Requests that share a trace or continue one conversation. The pale part of a call is its wait for a first output.",
      control,
      waterfall(task.stages, {
        id: "task",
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
    )
  );
}
