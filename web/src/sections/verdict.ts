import { badge, code, type Child, facts, h, note, section } from "../dom";
import { countOf } from "../format";
import type { Context } from "../state";

/** A line must not break inside a time, as it would at a hyphen. */
const withWholeTimes = (text = ""): Child =>
  text
    .split(/(\d{4}-\d\d-\d\d[T ][\d:]+Z?)/)
    .map((part, i) => (i % 2 === 1 ? h("time", {}, part) : part));

export function verdict({ page, all }: Context): HTMLElement {
  const { word, tone, sentences } = page.headline;
  // Only the first sentence becomes the heading.
  const [title, ...rest] = (sentences[0] ?? "").split(/(?<=\.) (?=[A-Z\d])/);
  // A gateway's results are of the selection, and its headline is not.
  const shared = (page.kind === "serve" ? [] : (all[0]?.view.facts ?? [])).filter(([, text]) =>
    all.every(({ view }) => view.facts.some((fact) => fact[1] === text)),
  );
  const simulated =
    page.live && "simulated" in page.live
      ? page.live.simulated
      : all.some(({ result }) => result.conditions.simulated);
  return h(
    "section",
    { class: `verdict ${tone}`, id: "verdict" },
    h("p", { class: "word" }, badge(tone, word), simulated && badge("quiet", "simulated")),
    h("h1", {}, withWholeTimes(title)),
    [rest.join(" "), ...sentences.slice(1)].map(
      (sentence) => sentence && h("p", { class: "more" }, withWholeTimes(sentence)),
    ),
    facts([...new Map([...shared, ...page.facts])]),
  );
}

export function warnings({ page }: Context, list = page.warnings, id = "warnings"): Child {
  // Warnings start expanded on a pass, so that nobody trusts it without seeing them.
  const open = list.length <= 3 || page.kind === "compare" || page.headline.tone === "good";
  return (
    list.length > 0 &&
    h(
      "details",
      { class: "warnings", id, ...(open ? { open: "" } : {}) },
      h(
        "summary",
        { id: `${id}-summary` },
        `${countOf(list.length, "warning")} about these figures`,
      ),
      h(
        "ul",
        {},
        list.map(({ message }) => h("li", {}, message)),
      ),
    )
  );
}

export function commands({ page }: Context): Child {
  return (
    page.commands.length > 0 &&
    section(
      "reproduce",
      "Run it again",
      "",
      null,
      page.commands.map((command, i) => code(`copy-${i}`, command)),
      page.commands.some((command) => command.includes("***")) &&
        note("Keys and other private values are never stored: put yours in place of ***."),
    )
  );
}
