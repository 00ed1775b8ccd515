import { swatch } from "../chart";
import type { Explanation, Part, Split } from "../data";
import { type Child, code, figure, h, section } from "../dom";
import { metrics, ms, share, short } from "../format";
import { stackedBars } from "../stack";
import type { Context } from "../state";
import { table } from "../table";
import { criticalPath, stageShares } from "./stages";

const looks: [Part, title: string, slot: number][] = [
  ["network", "Network", 4],
  ["queue", "Queue", 5],
  ["prefill", "Prefill", 1],
  ["cold_start", "Cold start", 3],
  ["thinking", "Thinking", 2],
  ["other", "Other", 7],
  ["generation", "Generation", 0],
  ["leading_silence", "Leading silence", 6],
];
const noText = /embeddings|rerank|transcriptions|speech|realtime|live|^http$/;
const tailName = (found: Explanation) => `slowest ${short(100 - found.percentile)}%`;

/** Those that are known, and those that a text model has but that were not measured. */
function partsOf({ parts_ms }: Split, api: string) {
  const generates = !noText.test(api);
  return looks
    .filter(
      ([part], i) => typeof parts_ms[part] === "number" || part === "queue" || (generates && i < 6),
    )
    .map(([part, title, slot]) => ({
      part,
      slot,
      title: part === "prefill" && !generates ? "Work on the input" : title,
    }));
}

function basisOf({ basis, parts_ms }: Split, part: Part): string {
  if (part === "other") return "the remainder";
  const unloaded = part === "queue" && basis.queue === "measured" && parts_ms.queue === 0;
  return unloaded ? "no request queued" : (basis[part] ?? "not measured");
}

function partRows(of: Split, api: string, path: string, keyed: boolean): Child[][] {
  const whole = looks.reduce((sum, [part]) => sum + (of.parts_ms[part] ?? 0), 0);
  const shown = partsOf(of, api).filter(
    ({ part }) => keyed || of.parts_ms[part] !== null || part === "queue" || part === "prefill",
  );
  return shown.map(({ part, title, slot }) => {
    const mean = of.parts_ms[part] ?? null;
    return [
      [keyed && swatch(slot, "■"), title],
      figure(`${path}parts_ms.${part}`, mean, ms),
      mean !== null && share(mean, whole),
      figure(`${path}tail_parts_ms.${part}`, of.tail_parts_ms[part] ?? null, ms),
      h("span", { class: "soft" }, basisOf(of, part)),
    ];
  });
}

const partTable = (name: string, found: Explanation, rows: Child[][]) =>
  table(name, "lrrrw", ["", "mean", "share", tailName(found), "basis"], rows);

function byPart(found: Explanation): Child {
  const api = found.conditions.api ?? "";
  const pieces = (times: Split["parts_ms"]) =>
    partsOf(found, api).map(({ part, title, slot }) => ({ title, slot, size: times[part] ?? 0 }));
  return [
    stackedBars("split", "The parts of the wait", [
      { label: "mean", pieces: pieces(found.parts_ms) },
      ...(found.tail_ttfo_ms === null
        ? []
        : [{ label: tailName(found), pieces: pieces(found.tail_parts_ms) }]),
    ]),
    partTable("Parts", found, [
      ...partRows(found, api, "", true),
      [
        "In all",
        figure("mean_ttfo_ms", found.mean_ttfo_ms, ms),
        "",
        figure("tail_ttfo_ms", found.tail_ttfo_ms, ms),
        "",
      ],
    ]),
  ];
}

function byStage(context: Context, found: Explanation): Child {
  const blamed = [found.blamed_stage, found.tail_blamed_stage, ...found.tied_stages.slice(0, 2)];
  return [
    stageShares(context, found, "", tailName(found)),
    found.stage_parts.map(
      (each, i) =>
        blamed.includes(each.stage) && [
          h("h3", {}, `Inside ${each.stage}`),
          partTable(
            `Parts of ${each.stage}`,
            found,
            partRows(each, each.api, `stage_parts.${i}.`, false),
          ),
        ],
    ),
  ];
}

function split(context: Context, found: Explanation, scope: string): Child {
  return section(
    "split",
    "Where the wait goes",
    found.stages_ms
      ? criticalPath
      : `The wait for the ${metrics.ttfo_ms.title.toLowerCase()}, split into its causes. ${scope}`.trim(),
    null,
    found.stages_ms ? byStage(context, found) : byPart(found),
    found.tail_drivers.length > 0 && [
      h("h3", {}, "What the slowest have in common"),
      h(
        "ul",
        {},
        found.tail_drivers.map((driver) =>
          h(
            "li",
            {},
            `${driver.description}: ${share(driver.share_of_all, 1)} of requests but ${share(driver.share_of_tail, 1)} of the slowest, and ${ms(driver.extra_ms)} slower.`,
          ),
        ),
      ),
    ],
  );
}

function advice(found: Explanation): Child {
  if (found.advice.length + found.limits.length === 0) return null;
  return section(
    "advice",
    "What would help",
    found.advice.length > 0 ? "The best first." : "These requests point to no remedy.",
    null,
    h(
      "ol",
      { class: "advice" },
      found.advice.map((each, i) => {
        const saving =
          each.saved_ms === null
            ? "only a test can tell how much"
            : [
                "saves about ",
                figure(`advice.${i}.saved_ms`, each.saved_ms, ms),
                each.tail_saved_ms !== null &&
                  each.tail_saved_ms > 1.5 * each.saved_ms &&
                  ` (${ms(each.tail_saved_ms)} of the tail)`,
                each.of === "total_ms" && " of the whole reply",
                each.when && ` ${each.when}`,
              ];
        return h(
          "li",
          {},
          h(
            "p",
            {},
            h("strong", {}, each.title, each.stage && ` (${each.stage})`),
            " ",
            h("span", { class: "saving" }, saving),
          ),
          h("p", { class: "soft" }, each.evidence),
          h("p", {}, each.apply),
          each.route.length > 0 && [
            h(
              "p",
              { class: "soft" },
              found.conditions.route
                ? "Or, in this route's settings:"
                : "Or, for tokenpace serve, under [routes.default] or another route:",
            ),
            code(`route-${i}`, each.route.map(({ line, note }) => `# ${note}\n${line}`).join("\n")),
          ],
        );
      }),
    ),
    found.limits.length > 0 && [
      h("h3", {}, "What this cannot tell"),
      h(
        "ul",
        { class: "soft" },
        found.limits.map((limit) => h("li", {}, limit)),
      ),
    ],
  );
}

export const explanation = (context: Context, found: Explanation, scope = ""): Child => [
  split(context, found, scope),
  advice(found),
];
