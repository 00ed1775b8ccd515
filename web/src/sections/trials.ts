// Trials, and the checks of answers against a reference.
import type { Interval, Tone } from "../data";
import { badge, type Child, code, h, section } from "../dom";
import { bounds, count, ms, usd } from "../format";
import { table } from "../table";

type Outcome = "undecided" | "same" | "better" | "worse";

const share = (value: number) => `${(100 * value).toFixed(1)}%`;
const measures = {
  ttfo_ms: ["First output", ms],
  total_ms: ["Whole reply", ms],
  failures: ["Failures", share],
  misses: ["Outside the budget", share],
  cost_usd: ["Cost per request", usd],
} as const;

interface Change {
  metric: keyof typeof measures;
  baseline: number;
  candidate: number;
  change: number;
  interval: Interval;
  verdict: Outcome;
}

export interface Trial {
  baseline: { route: string; requests: number };
  candidate: { route: string; requests: number };
  verdict: Outcome;
  stopped: boolean;
  findings: string[];
  to_adopt: string | null;
  changes: Change[];
}

export interface Agreement {
  route: string;
  of: string;
  checks: number;
  share: number;
  interval: Interval;
  paused: string | null;
}

const tones: Record<Outcome, Tone | "quiet"> = {
  undecided: "unsure",
  same: "quiet",
  better: "good",
  worse: "bad",
};

function changeText({ metric, change, interval: [low, high] }: Change): Child {
  const inPoints = measures[metric][1] === share;
  const signed = (value: number) =>
    `${value < 0 ? "−" : "+"}${Math.abs(100 * value).toFixed(inPoints ? 1 : 0)}`;
  return [
    `${signed(change)}${inPoints ? " points" : "%"} `,
    low !== null &&
      high !== null &&
      h("span", { class: "soft bounds" }, `(${signed(low)} to ${signed(high)})`),
  ];
}

/** `scope` says whose requests these are. */
export function trials(all: Trial[], scope = ""): Child {
  return all.map(({ baseline, candidate, verdict, stopped, findings, ...trial }, place) =>
    section(
      `trial-${place}`,
      `The trial of ${candidate.route}`,
      `Times are geometric means. The intervals hold however often you look. ${scope}`,
      null,
      h("p", {}, badge(tones[verdict], stopped ? "stopped" : verdict), " ", findings.join(" ")),
      table(
        `Trial ${place + 1}`,
        "lvrrr",
        ["", "", baseline.route, candidate.route, "Change"],
        [
          ["Requests", "", count(baseline.requests), count(candidate.requests), ""],
          ...trial.changes.map((each) => {
            const [title, format] = measures[each.metric];
            const state = badge(tones[each.verdict], each.verdict);
            return [title, state, format(each.baseline), format(each.candidate), changeText(each)];
          }),
        ],
      ),
      trial.to_adopt !== null && [
        h("h3", {}, "To adopt it, put this in the route's place"),
        code(`copy-adopt-${place}`, trial.to_adopt),
      ],
    ),
  );
}

export function agreement(all: Agreement[], scope = ""): Child {
  return (
    all.length > 0 &&
    section(
      "agreement",
      "Agreement with the reference",
      `A sample of answers was also put to the reference model. ${scope}`,
      null,
      table(
        "Agreement",
        "lvrrrn",
        ["Answers of", "", "Checks", "Agreed", "95% interval"],
        all.map((each) => [
          `${each.of.replace("_cache", " cache")}, on ${each.route}`,
          each.paused !== null && badge("bad", "paused"),
          count(each.checks),
          share(each.share),
          bounds(each.interval, share),
          each.paused,
        ]),
      ),
    )
  );
}
