import type { Effects, Gauge, Tone, Tuning, Variant } from "../data";
import { badge, type Child, code, figure, h, section } from "../dom";
import { count, metrics, ms, none, number, short, tones } from "../format";
import { ratioChart } from "../ratios";
import { choose, type Context } from "../state";
import { table } from "../table";

const titles: Record<Gauge, string> = {
  ttfo_ms: metrics.ttfo_ms.title,
  tpot_ms: metrics.tpot_ms.title,
  total_ms: metrics.total_ms.title,
  task_ms: metrics.task_ms.title,
  requests_per_s: "Throughput",
  capacity: "Capacity",
};

type Effect = NonNullable<Effects[Gauge]>;
type Listed = Variant & { path: string };

function signed(ratio: number): string {
  const change = Math.sign(ratio - 1) * Math.round(100 * Math.abs(ratio - 1));
  return change > 0 ? `+${change}` : String(change || 0);
}

const span = ({ interval: [low, high] }: Effect) =>
  low === null || high === null ? "no bound" : `${signed(low)} to ${signed(high)}`;

function toneOf(gauge: Gauge, { interval: [low, high] }: Effect): Tone {
  const up = low !== null && low > 1;
  if (!up && (high === null || high >= 1)) return "unsure";
  return up === (gauge === "requests_per_s" || gauge === "capacity") ? "good" : "bad";
}

function effects(
  context: Context,
  { goal, reference }: Tuning,
  variants: Listed[],
  key: "effects" | "confirmed",
): Child {
  const shown = variants.filter((each) => Object.keys(each[key]).length > 0);
  shown.sort((a, b) => a.place - b.place);
  const gauges = (Object.keys(titles) as Gauge[]).filter((gauge) =>
    shown.some((each) => each[key][gauge]),
  );
  if (gauges.length === 0) return null;
  const title = key === "effects" ? "Each setting" : "The leaders, measured afresh";
  const [gauge = goal, control] = choose(
    context,
    `${key}-figure`,
    "Figure",
    gauges.map((each) => [each, titles[each]]),
    gauges.includes(goal) ? goal : gauges[0],
  );
  const rows = shown.flatMap(({ target, [key]: { [gauge]: effect } }) =>
    effect
      ? {
          ...effect,
          title: target,
          tone: toneOf(gauge, effect),
          lines: [target, `${titles[gauge]} ${signed(effect.ratio)}% (${span(effect)})`],
        }
      : [],
  );
  return section(
    key,
    title,
    `Against ${reference ?? ""}, with 95% intervals. A hollow dot cannot be told from no change.` +
      (key === "confirmed" ? " Only these launches, which alternate, decide the winner." : ""),
    control,
    ratioChart(key, `${title}: ${titles[gauge]}`, rows, 0),
    table(
      title,
      "l" + "r".repeat(gauges.length),
      ["", ...gauges.map((each) => titles[each])],
      shown.map((each) => [
        each.target,
        ...gauges.map((column) => {
          const effect = each[key][column];
          const path = `${each.path}.${key}.${column}.ratio`;
          return effect
            ? [
                figure(path, effect.ratio, (ratio) => `${signed(ratio)}%`),
                " ",
                h("span", { class: "soft bounds" }, `(${span(effect)})`),
              ]
            : none;
        }),
      ]),
    ),
  );
}

function reasonsOf({ reasons, log, command, place }: Variant): Child {
  return [
    reasons.join(" "),
    reasons.length > 0 &&
      log !== null &&
      h(
        "details",
        { id: `log-${place}` },
        h("summary", { id: `log-${place}-summary` }, "Its command, and the end of its log"),
        code(`copy-command-${place}`, command),
        log && code(`copy-log-${place}`, log),
      ),
  ];
}

function ranking(summary: Tuning, variants: Listed[]): Child {
  const latency = titles[`${summary.latency_metric}_ms` as Gauge].toLowerCase();
  const share = (value: number) => value.toFixed(2);
  const columns = (
    [
      ["latency_ms", `median ${latency}`, ms],
      ["capacity", "capacity, at least", short],
      ["quality", "quality", share],
      ["cold_start_ms", "cold start", ms],
      ["peak_mb", "peak RAM", (value: number) => `${number(value)} MB`],
      ["launches", "launches", count],
    ] as const
  ).filter(([key]) => variants.some((each) => each[key] !== null));
  const toneOfState = ({ verdict, fate }: Variant): Tone =>
    verdict ? tones[verdict] : fate === "failed" ? "bad" : "plain";
  return section(
    "variants",
    "Variants",
    "The best first. Not all were timed in the same rounds: compare them by their effects.",
    null,
    table(
      "Variants",
      `lv${"r".repeat(columns.length)}n`,
      ["", "", ...columns.map(([, title]) => title)],
      variants.map((each) => [
        each.target,
        badge(toneOfState(each), each.state),
        ...columns.map(([key, , format]) => {
          const [low, high] = each.quality_interval;
          return [
            figure(`${each.path}.${key}`, each[key], format),
            key === "quality" &&
              each.quality !== null &&
              ` (${share(low ?? 0)} to ${share(high ?? 1)})`,
          ];
        }),
        reasonsOf(each),
      ]),
    ),
  );
}

export function tuning(context: Context, summary: Tuning): Child {
  const variants = (["ranked", "undecided", "excluded"] as const).flatMap((group) =>
    summary[group].map((each, i) => ({ ...each, path: `${group}.${i}` })),
  );
  return [
    summary.command !== null &&
      section("winner", "The winning command", "", null, code("copy-winner", summary.command)),
    effects(context, summary, variants, "confirmed"),
    effects(context, summary, variants, "effects"),
    ranking(summary, variants),
  ];
}
