import * as Plot from "@observablehq/plot";
import { chart, logScale } from "../chart";
import type { Comparison, Pair, Shift, Tone } from "../data";
import { badge, type Child, facts, figure, section, table } from "../dom";
import { allMetrics, count, countOf, metrics, percent, short, tailOf } from "../format";
import { choose, type Context } from "../state";

const tones: Record<Shift, Tone> = {
  same: "plain",
  faster: "good",
  slower: "bad",
  undecided: "unsure",
};
const ratio = (value: number) => value.toFixed(3);

function changesOf(pair: Pair) {
  return allMetrics.flatMap((metric) =>
    ([50, 95, 99] as const).flatMap((tail) => {
      const { key } = tailOf(metric, tail);
      const change = pair.changes[metric]?.[key];
      if (!change) return [];
      const first = pair.changes.ttft_ms?.[key];
      const repeats =
        metric === "ttfo_ms" &&
        first?.before === change.before &&
        first.after === change.after &&
        first.gates >= change.gates;
      const blank = tail === 99 && change.interval.every((end) => end === null);
      if (repeats || blank || (metric === "tps" && !change.gates)) return [];
      return [
        {
          ...change,
          metric,
          key,
          title: `${metrics[metric].title} ${tail === 50 ? "median" : `p${tail}`}`,
        },
      ];
    }),
  );
}

export function comparison(context: Context, { pairs, tolerance, sentence }: Comparison): Child {
  const [chosen, control] = choose(
    context,
    "pair",
    "Pair",
    pairs.map((pair, i) => [
      String(i),
      `Pair ${i + 1}: ${pair.after.conditions.target ?? ""}, ${pair.verdict}`,
    ]),
    String(pairs.findIndex((each) => each.sentence === sentence)),
  );
  const pair = pairs[Number(chosen)];
  if (!pair) return null;
  const changes = changesOf(pair);
  type Change = (typeof changes)[number];
  const ends = changes.flatMap((change) => [
    change.ratio,
    ...change.interval.flatMap((end) => end ?? []),
  ]);
  const low = Math.min(...ends, 1 - 2 * Math.min(tolerance, 0.4), 0.9) / 1.05;
  const high = Math.max(...ends, 1 + 2 * tolerance, 1.1) * 1.05;
  const tint = ({ verdict }: Change) =>
    verdict === "same" || verdict === "undecided" ? "var(--soft)" : `var(--${tones[verdict]})`;
  const interval = (change: Change) =>
    change.interval.map((end) => (end === null ? "?" : ratio(end))).join(" to ");
  const side = ({ conditions, run, requests, failed }: Pair["before"]) =>
    `${conditions.target ?? ""}, run ${run}: ${countOf(requests, "request")}, ${count(failed)} failed`;

  return section(
    "changes",
    "What changed",
    `After over before, with its interval. A change inside the shaded band of ${percent(tolerance)} counts as none; a line that runs off the edge has no bound.`,
    control,
    facts([
      ["Before", side(pair.before)],
      ["After", side(pair.after)],
      ...(pairs.length > 1 ? [["Verdict", pair.sentence] as [string, string]] : []),
    ]),
    changes.length > 0 && [
      chart("changes", "The ratio of each figure", (width) => {
        const ticks = [1];
        for (const tick of [0.5, 2, 0.1, 10, 0.2, 5, 0.8, 1.25, 1.5, 3, 0.9, 1.1, 0.01, 100]) {
          const room = (other: number) =>
            (Math.abs(Math.log(tick / other)) / Math.log(high / low)) * (width - 180) > 44;
          if (tick > low && tick < high && ticks.every(room)) ticks.push(tick);
        }
        return {
          height: 40 + 24 * changes.length,
          marginLeft: 156,
          marginTop: 4,
          marginBottom: 28,
          x: {
            ...logScale(low),
            domain: [low, high],
            ticks,
            tickFormat: (tick: number) => `${short(tick)}×`,
            label: null,
            grid: true,
            tickSize: 0,
          },
          y: { type: "band", domain: changes.map(({ title }) => title), label: null, tickSize: 0 },
          color: { type: "identity" },
          marks: [
            Plot.rectX([0], {
              x1: () => Math.max(1 - tolerance, low),
              x2: () => 1 + tolerance,
              fill: "var(--soft)",
              fillOpacity: 0.14,
            }),
            Plot.ruleX([1], { stroke: "var(--soft)" }),
            Plot.ruleY(changes, {
              y: "title",
              x1: (change: Change) => change.interval[0] ?? low,
              x2: (change: Change) => change.interval[1] ?? high,
              stroke: tint,
              strokeWidth: 2.5,
              strokeOpacity: 0.7,
            }),
            Plot.dot(changes, {
              y: "title",
              x: "ratio",
              r: 5,
              stroke: tint,
              fill: (change: Change) =>
                change.verdict === "undecided" ? "var(--card)" : tint(change),
            }),
          ],
          spots: changes.map((change) => ({
            x: change.ratio,
            y: change.title,
            lines: [
              `${change.title}: ${change.verdict}`,
              `${ratio(change.ratio)} times (${interval(change)})`,
            ],
          })),
        };
      }),
      table(
        "Changes",
        "llrrrr",
        ["", "", "before", "after", "ratio", "interval"],
        changes.map((change) => {
          const path = `pairs.${Number(chosen)}.changes.${change.metric}.${change.key}`;
          const format = metrics[change.metric].figure;
          return [
            change.title,
            badge(change.gates ? tones[change.verdict] : "plain", change.verdict),
            figure(`${path}.before`, change.before, format),
            figure(`${path}.after`, change.after, format),
            figure(`${path}.ratio`, change.ratio, ratio),
            interval(change),
          ];
        }),
      ),
    ],
  );
}
