import type { Comparison, Pair, Shift, Tone } from "../data";
import { badge, type Child, facts, figure, section, table } from "../dom";
import { allMetrics, count, countOf, metrics, percent, tailOf } from "../format";
import { ratioChart } from "../ratios";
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
      ratioChart(
        "changes",
        "The ratio of each figure",
        changes.map((change) => ({
          ...change,
          tone: tones[change.verdict],
          lines: [
            `${change.title}: ${change.verdict}`,
            `${ratio(change.ratio)} times (${interval(change)})`,
          ],
        })),
        tolerance,
      ),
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
