// A page of traces: its tasks come first, and its charts show either them or the model calls.
import { type Child, h } from "../dom";
import { useTitles } from "../format";
import { choose, type Context, narrowed, type Series } from "../state";
import { overview } from "./figures";
import { stages } from "./stages";

const classOf = ({ view }: Series) => (view.holds_tasks ? view.noun : "request");
const titles = { turn: "Voice turns", task: "Tasks", request: "Model calls" };

/** `charts` draws the sections that can show only one class of result at a time. */
export function traces(context: Context, charts: (part: Context) => Child): Child {
  const classes = (["turn", "task", "request"] as const).filter((name) =>
    context.all.some((series) => classOf(series) === name),
  );
  const partOf = (name: keyof typeof titles | undefined) => {
    const part = narrowed(context, (series) => classOf(series) === name);
    useTitles((name !== "request" && part.all[0]?.view.titles) || context.page.titles);
    return part;
  };
  const tableOf = (name: keyof typeof titles) =>
    classes.includes(name) && overview(partOf(name), { id: `${name}s-table`, title: titles[name] });
  const failing = context.all.find(({ result }) => result.verdict === "fail");
  const [chosen, control] = choose(
    context,
    "charts-of",
    "Charts of",
    classes.map((name) => [name, titles[name]]),
    failing && classOf(failing),
  );
  return [
    tableOf("turn"),
    tableOf("task"),
    stages(context),
    tableOf("request"),
    control && h("p", { class: "controls switch" }, "The charts below show ", control),
    charts(partOf(chosen)),
  ];
}
