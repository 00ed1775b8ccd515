import type { Comparison, Fact, Pair, Shift, Tone } from "../data";
import { badge, type Child, facts, figure, h, section } from "../dom";
import { allMetrics, metrics, ms, percent, tailOf } from "../format";
import { ratioChart } from "../ratios";
import { choose, type Context } from "../state";
import { heading, table } from "../table";

const tones: Record<Shift, Tone> = {
  same: "plain",
  faster: "good",
  slower: "bad",
  undecided: "unsure",
};
const words: Record<Shift, string> = {
  same: "same",
  faster: "faster",
  slower: "regression",
  undecided: "undecided",
};
const ratio = (value: number) => value.toFixed(3);

function changesOf(pair: Pair) {
  return allMetrics.flatMap((metric) =>
    ([50, 95, 99] as const).flatMap((tail) => {
      const { key } = tailOf(metric, tail);
      const change = pair.changes[metric]?.[key];
      if (!change) return [];
      const blank = tail === 99 && change.interval.every((end) => end === null);
      if (change.repeats || blank || (metric === "tps" && !change.gates)) return [];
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

function everyPair(pairs: Pair[]): Child {
  return section(
    "pairs",
    "Every pair",
    "",
    null,
    table(
      "Pairs",
      "lvn",
      [],
      pairs.map(({ label, verdict, sentence, too_few }) => [
        label,
        too_few ? badge("quiet", "too few") : badge(tones[verdict], words[verdict]),
        sentence,
      ]),
    ),
  );
}

function changesTable(pair: Pair, place: number): Child {
  const ratios = changesOf(pair).map((change) => {
    const path = `pairs.${place}.changes.${change.metric}.${change.key}`;
    const format = metrics[change.metric].figure;
    return [
      change.title,
      badge(change.gates ? tones[change.verdict] : "quiet", change.verdict),
      figure(`${path}.before`, change.before, format),
      figure(`${path}.after`, change.after, format),
      figure(`${path}.ratio`, change.ratio, ratio),
      h("span", { class: "soft" }, change.interval_text),
    ];
  });
  const counts = pair.count_rows.map(({ title, verdict, word, before, after }) => [
    title,
    badge(tones[verdict], word),
    before.replace("/", " of "),
    after.replace("/", " of "),
    "",
    "",
  ]);
  return table(
    "Changes",
    "lvrrrw",
    ["", "", "before", "after", "ratio", "interval"],
    [...ratios, ...counts],
  );
}

function stageChanges({ stages }: Pair, place: number): Child {
  const most = 20;
  const rows = stages
    .slice(0, most)
    .map((stage, i) => [
      stage.stage,
      stage.new || stage.gone
        ? badge("quiet", stage.new ? "new" : "gone")
        : (stage.mean.slower || stage.tail.slower) && badge("bad", "slower"),
      ...(["mean", "tail"] as const).flatMap((part) =>
        (["before_ms", "after_ms"] as const).map((side) =>
          figure(`pairs.${place}.stages.${i}.${part}.${side}`, stage[part][side], ms),
        ),
      ),
    ]);
  return (
    rows.length > 0 &&
    section(
      "stage-changes",
      "By stage",
      "Each stage's time on the critical path, with the largest rise first.",
      null,
      table(
        "Stages before and after",
        "lvrrrr",
        [
          "",
          "",
          ...["Mean", "Slowest 5%"].flatMap((part) => [
            heading(part, "before"),
            heading(part, "after"),
          ]),
        ],
        rows,
      ),
    )
  );
}

export function comparison(context: Context, summary: Comparison): Child {
  const { pairs, tolerance, deciding_pair } = summary;
  const [chosen, control] = choose(
    context,
    "pair",
    "Pair",
    pairs.map(({ label, verdict }, i) => [String(i), `${label}: ${words[verdict]}`]),
    String(deciding_pair),
  );
  const pair = pairs[Number(chosen)];
  if (!pair) return null;
  const changes = changesOf(pair);
  const about: Fact[] = [
    ["Before", pair.before.description],
    ["After", pair.after.description],
    ["Drift", pair.drift_sentence],
    ["Verdict", pairs.length > 1 ? pair.sentence : ""],
  ];

  return [
    pairs.length > 1 && everyPair(pairs),
    section(
      "changes",
      "What changed",
      changes.length > 0
        ? `After divided by before, with its interval. A change inside the shaded band of ${percent(tolerance)} counts as none; a line that runs off the edge has no bound.`
        : "",
      control,
      facts(about.filter(([, text]) => text)),
      changes.length > 0 &&
        ratioChart(
          "changes",
          "The ratio of each figure",
          changes.map((change) => ({
            ...change,
            tone: tones[change.verdict],
            lines: [
              `${change.title}: ${change.verdict}`,
              `${ratio(change.ratio)} times (${change.interval_text})`,
            ],
          })),
          tolerance,
        ),
      changesTable(pair, Number(chosen)),
    ),
    stageChanges(pair, Number(chosen)),
  ];
}
