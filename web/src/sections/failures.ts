import { type Child, h, section } from "../dom";
import { count, countOf, percent } from "../format";
import { type Context, groupBy, nounOf } from "../state";

export function failures(context: Context): Child {
  const { all } = context;
  const each = all.flatMap(({ result, view }) =>
    result.failures.map((failure, i) => ({
      ...failure,
      ...view.causes[i],
      label: view.label,
    })),
  );
  if (each.length === 0) return null;
  const requests = all.reduce((sum, { result }) => sum + result.requests, 0);
  const causes = groupBy(
    each.sort((a, b) => b.count - a.count),
    ({ title }) => title ?? "",
  )
    .map(([title, own]) => ({
      title,
      own,
      total: own.reduce((sum, failure) => sum + failure.count, 0),
    }))
    .sort((a, b) => b.total - a.total);
  const failed = causes.reduce((sum, { total }) => sum + total, 0);
  return section(
    "failures",
    "Failures by cause",
    `${count(failed)} of ${countOf(requests, nounOf(context))} failed. A failure misses every clause of a budget${each.some(({ over_own_limit }) => over_own_limit) ? ", unless it was over its sender's own limit" : ""}.`,
    null,
    h(
      "ul",
      { class: "causes" },
      causes.map(({ title, own, total }) =>
        h(
          "li",
          {},
          h(
            "p",
            { class: "cause" },
            h("strong", {}, title),
            h(
              "span",
              {},
              `${count(total)} · ${percent(Number((total / requests).toPrecision(2)))}`,
            ),
          ),
          h(
            "span",
            { class: "range", "aria-hidden": "true" },
            h("span", { class: "failed", style: `width:${(100 * total) / failed}%` }),
          ),
          h("p", { class: "said" }, own[0]?.message),
          h(
            "p",
            { class: "note" },
            all.length > 1 && `Most in ${own[0]?.label ?? ""}. `,
            own[0]?.remedy,
          ),
        ),
      ),
    ),
  );
}
