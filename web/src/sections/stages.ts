// Where the wait of turns or tasks went: by stage, in two examples, and against the load.
import { legend, lineKey, swatch } from "../chart";
import type { StageTimes, Turn } from "../data";
import { type Child, figure, h, note, section } from "../dom";
import { count, metrics, moment, ms, share, short } from "../format";
import { type Piece, stackedBars } from "../stack";
import { choose, type Context, keyOf, groupBy, groupName, type Series } from "../state";
import { table } from "../table";
import { mostRows, waterfall } from "../waterfall";

const untimed = "(untimed)";
const restSlot = 7;
const leastUntimedMs = 0.5;

const entriesOf = (times: StageTimes | null) => Object.entries(times ?? {});
const sumOf = (times: StageTimes | null) =>
  entriesOf(times).reduce((sum, [, time]) => sum + time, 0);

/** The largest stages of the page each have a colour, which is the same in every chart. */
function paletteOf({ all }: Context): (name: string) => number {
  const times = all
    .flatMap(({ result }) => [...entriesOf(result.stages_ms), ...entriesOf(result.tail_stages_ms)])
    .filter(([name]) => name !== untimed);
  const largest = [...new Set([...times].sort((a, b) => b[1] - a[1]).map(([name]) => name))].slice(
    0,
    restSlot,
  );
  const inOrder = [...new Set(times.map(([name]) => name))].filter((name) =>
    largest.includes(name),
  );
  return (name) => (inOrder.includes(name) ? inOrder.indexOf(name) : restSlot);
}

function piecesOf(times: StageTimes | null, slotOf: (name: string) => number): Piece[] {
  const all = entriesOf(times).map(([title, size]) => ({ title, size, slot: slotOf(title) }));
  const rest = all.filter(({ slot }) => slot === restSlot);
  if (rest.length < 2) return all;
  const size = rest.reduce((sum, piece) => sum + piece.size, 0);
  return [
    ...all.filter(({ slot }) => slot !== restSlot),
    { title: "the rest", size, slot: restSlot },
  ];
}

interface Shares {
  stages_ms: StageTimes | null;
  tail_stages_ms: StageTimes | null;
}

/** `path` is that of `shares` in the --json output. */
export function stageShares(context: Context, shares: Shares, path: string, tail: string): Child {
  const most = 12;
  const slotOf = paletteOf(context);
  const tails = new Map(entriesOf(shares.tail_stages_ms));
  const all = entriesOf(shares.stages_ms)
    .map(([name, mean]) => ({ name, mean, size: Math.max(mean, tails.get(name) ?? 0) }))
    .filter(({ name, size }) => name !== untimed || size >= leastUntimedMs);
  const largest = [...all].sort((a, b) => b.size - a.size).slice(0, most);
  const rows = all
    .filter((stage) => largest.includes(stage))
    .map(({ name, mean }) => [
      [swatch(slotOf(name), "■"), name],
      figure(`${path}stages_ms.${name}`, mean, ms),
      share(mean, sumOf(shares.stages_ms)),
      figure(`${path}tail_stages_ms.${name}`, tails.get(name) ?? 0, ms),
    ]);
  return [
    stackedBars("stages", "The stages of the wait", [
      { label: "mean", pieces: piecesOf(shares.stages_ms, slotOf) },
      { label: tail, pieces: piecesOf(shares.tail_stages_ms, slotOf) },
    ]),
    table(
      "Stages",
      "lrrr",
      ["", "mean", "share", tail],
      [...rows, ["In all", ms(sumOf(shares.stages_ms)), "", ms(sumOf(shares.tail_stages_ms))]],
    ),
    all.length > most && note(`The table has the largest ${most} of ${count(all.length)} stages.`),
  ];
}

export const criticalPath =
  "Each stage's time on the critical path: of stages side by side, only the one that was waited for counts.";

function examples(context: Context, { view }: Series): Child {
  const slotOf = paletteOf(context);
  // One scale for both. A long reply would leave the wait before it too small to read.
  const end = Math.min(
    Math.max(
      ...view.turns.flatMap(({ stages: all }) => all.map((stage) => stage.start_ms + stage.ms)),
      // Speech that opens with silence is heard after its last byte has come.
      ...view.turns.map(({ wait_ms }) => wait_ms),
    ),
    1.5 * Math.max(...view.turns.map(({ wait_ms }) => wait_ms)),
  );
  const example = (turn: Turn) => {
    const name = `${turn.kind === "typical" ? "A typical" : "The slowest"} ${view.noun}`;
    const shown = turn.stages.filter(({ start_ms }) => start_ms <= end).length;
    // Places in the path must stay as they are, so only the last stages can be left out.
    const kept = turn.stages.slice(
      0,
      turn.stages.map(({ start_ms }) => start_ms <= end).lastIndexOf(true) + 1,
    );
    return [
      h("h3", {}, `${name}: ${ms(turn.wait_ms)}`),
      waterfall(kept, {
        id: `${turn.kind}-turn`,
        name,
        end,
        turn,
        slotOf: (stage) => slotOf(stage.name),
      }),
      note(
        `#${count(turn.id)}, begun ${moment(turn.at)}.` +
          (Math.min(shown, mostRows) < turn.stage_count
            ? ` The first ${Math.min(kept.length, mostRows)} of its ${count(turn.stage_count)} stages are shown.`
            : ""),
      ),
    ];
  };
  const wait = view.noun === "task" ? "the end" : metrics.ttfo_ms.title.toLowerCase();
  return (
    view.turns.length > 0 && [
      view.turns.map(example),
      legend([
        [h("span", { class: "swatch" }, "■"), "on the critical path"],
        [h("span", { class: "swatch", style: "opacity:0.3" }, "■"), "not waited for"],
        [lineKey("dotted"), wait],
      ]),
    ]
  );
}

export function stages(context: Context): Child {
  const { all, page, shown } = context;
  const staged = all.filter(({ result }) => result.stages_ms);
  const failing = staged.find(({ result }) => result.verdict === "fail");
  // Kinds of task come most frequent first, and loads lightest first.
  const usual = page.kind !== "compare" && staged[0]?.view.traced ? 0 : -1;
  const [chosen, control] = choose(
    context,
    "stages-of",
    "Result",
    staged.map((each) => [keyOf(context, each), each.view.label]),
    keyOf(context, failing ?? shown.filter(({ result }) => result.stages_ms).at(usual)),
  );
  const series = all.find((each) => keyOf(context, each) === chosen);
  if (!series) return null;
  const { result, place, view } = series;
  if (page.kind === "explain") {
    const title = `The typical and the slowest ${view.noun}`;
    return section("turns", title, "", control, examples(context, series));
  }
  const tail = Math.max(result.total_ms.n, result.task_ms.n) < 20 ? "slowest" : "slowest 5%";
  return section(
    "stages",
    "Where the wait goes",
    criticalPath,
    control,
    stageShares(context, result, `results.${place}.`, tail),
    examples(context, series),
  );
}

export function stagesByLoad(context: Context): Child {
  const staged = context.all.filter(({ result }) => result.stages_ms);
  const loadOf = ({ result }: Series) =>
    result.conditions.rate ?? result.conditions.concurrency ?? 0;
  const labelOf = (series: Series) =>
    short(loadOf(series)) + (series.result.conditions.rate === null ? " at once" : " a second");
  const sweeps = groupBy(staged, (series) =>
    context.page.kind === "explain"
      ? ""
      : groupName(series, series.view.load_series, ["rate", "concurrency"]),
  ).filter(([, own]) => new Set(own.map(labelOf)).size > 1);
  const [name, ofWhat] = choose(
    context,
    "stage-sweep",
    "Sweep",
    sweeps.map(([key]) => [key, key]),
  );
  const [scale, howShown] = choose(context, "stage-scale", "Shown as", [
    ["share", "Share of the wait"],
    ["time", "Time"],
  ]);
  const sweep = sweeps.find(([key]) => key === name)?.[1];
  if (!sweep) return null;
  const slotOf = paletteOf(context);
  // Where a load was measured twice, the bar is of the result with more requests.
  const bars = groupBy(sweep, labelOf)
    .map(([, same]) => same.reduce((a, b) => (b.result.requests > a.result.requests ? b : a)))
    .sort(
      (a, b) =>
        Number(a.result.conditions.rate !== null) - Number(b.result.conditions.rate !== null) ||
        loadOf(a) - loadOf(b),
    )
    .map((series) => ({
      label: labelOf(series),
      pieces: piecesOf(series.result.stages_ms, slotOf),
    }));
  const seen = bars
    .flatMap(({ pieces }) => pieces)
    .filter(({ title, size }) => title !== untimed || size >= leastUntimedMs);
  return section(
    "stage-load",
    "Each stage against the load",
    "The mean wait at each load. A stage that grows is running short of capacity.",
    [ofWhat, howShown],
    stackedBars("stage-load", "The stages of the wait at each load", bars, scale === "share"),
    legend(
      [...new Map(seen.map(({ title, slot }) => [title, slot]))].map(([title, slot]) => [
        swatch(slot, "■"),
        title,
      ]),
    ),
  );
}
