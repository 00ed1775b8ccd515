import * as Plot from "@observablehq/plot";
import { chart, colour, swatch, timeAxis } from "../chart";
import type { Explanation, Part } from "../data";
import { type Child, code, figure, h, section } from "../dom";
import { ms, short } from "../format";
import { table } from "../table";

const parts: [Part, string][] = [
  ["network", "Network"],
  ["queue", "Queue"],
  ["prefill", "Prefill"],
  ["cold_start", "Cold start"],
  ["thinking", "Thinking"],
  ["other", "Other"],
];
const slotOf = (index: number) => [4, 5, 1, 3, 2, 7][index] ?? 7;
const share = (part: number, whole: number) => `${Math.round((100 * part) / whole)}%`;

function basisOf({ basis, parts_ms }: Explanation, part: Part): string {
  if (part === "other") return "the remainder";
  const unloaded = part === "queue" && basis.queue === "measured" && parts_ms.queue === 0;
  return unloaded ? "no load was applied" : (basis[part] ?? "not measured");
}

function split(found: Explanation): Child {
  const tail = `slowest ${short(100 - found.percentile)}%`;
  const bars = [
    { y: "mean", whole: found.mean_ttfo_ms, times: found.parts_ms },
    { y: tail, whole: found.tail_ttfo_ms, times: found.tail_parts_ms },
  ];
  const pieces = bars.flatMap(({ y, whole, times }) => {
    let x2 = 0;
    return parts.flatMap(([part, title], index) => {
      const size = times[part] ?? 0;
      x2 += size;
      return size > 0
        ? [
            {
              y,
              x1: x2 - size,
              x2,
              x: x2 - size / 2,
              size,
              title,
              whole,
              fill: colour(slotOf(index)),
            },
          ]
        : [];
    });
  });
  const longest = Math.max(found.mean_ttfo_ms, found.tail_ttfo_ms, 1e-3);
  const rows = parts.map(([part, title], index) => {
    const mean = found.parts_ms[part];
    return [
      [swatch(slotOf(index), "■"), title],
      figure(`parts_ms.${part}`, mean, ms),
      mean !== null && share(mean, found.mean_ttfo_ms),
      figure(`tail_parts_ms.${part}`, found.tail_parts_ms[part], ms),
      h("span", { class: "soft" }, basisOf(found, part)),
    ];
  });
  rows.push([
    "In all",
    figure("mean_ttfo_ms", found.mean_ttfo_ms, ms),
    "",
    figure("tail_ttfo_ms", found.tail_ttfo_ms, ms),
    "",
  ]);
  return section(
    "split",
    "Where the wait goes",
    "The wait for a first output, split into its causes.",
    null,
    chart("split", "The parts of the wait", (width) => ({
      height: 150,
      marginLeft: 92,
      marginTop: 4,
      marginBottom: 26,
      x: timeAxis(longest, width / 130),
      y: { domain: bars.map(({ y }) => y), label: null, tickSize: 0, padding: 0.25 },
      color: { type: "identity" },
      marks: [
        Plot.barX(pieces, {
          y: "y",
          x1: "x1",
          x2: "x2",
          fill: "fill",
          stroke: "var(--card)",
          strokeWidth: 2,
          rx: 4,
        }),
        Plot.text(
          pieces.filter(({ size, title }) => (size / longest) * (width - 114) > 9 * title.length),
          { y: "y", x: "x", text: "title", fill: "#000", fontWeight: 600 },
        ),
      ],
      spots: pieces.map(({ x, y, title, size, whole }) => ({
        x,
        y,
        lines: [`${title}, ${y}`, `${ms(size)}, ${share(size, whole)} of the wait`],
      })),
    })),
    table("Parts", "lrrrw", ["", "mean", "share", tail, "basis"], rows),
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
                each.of === "total_ms" && " of the whole reply",
                each.when && ` ${each.when}`,
              ];
        return h(
          "li",
          {},
          h("p", {}, h("strong", {}, each.title), " ", h("span", { class: "saving" }, saving)),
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

export const explanation = (found: Explanation): Child => [split(found), advice(found)];
