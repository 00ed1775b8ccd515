import { badge, code, type Child, facts, h, note, section } from "../dom";
import { countOf } from "../format";
import type { Context } from "../state";

export function verdict({ page, all }: Context): Child {
  const { word, tone, sentences } = page.headline;
  // Only the first sentence becomes the heading.
  const [title, ...rest] = (sentences[0] ?? "").split(/(?<=\.) (?=[A-Z\d])/);
  const shared = (all[0]?.view.facts ?? []).filter(([, text]) =>
    all.every(({ view }) => view.facts.some((fact) => fact[1] === text)),
  );
  return h(
    "section",
    { class: `verdict ${tone}`, id: "verdict" },
    h(
      "p",
      { class: "word" },
      badge(tone, word),
      all.some(({ result }) => result.conditions.simulated) && badge("quiet", "simulated"),
    ),
    h("h1", {}, title),
    [rest.join(" "), ...sentences.slice(1)].map(
      (sentence) => sentence && h("p", { class: "more" }, sentence),
    ),
    facts([...new Map([...shared, ...page.facts])]),
  );
}

export function warnings({ page }: Context): Child {
  // Warnings start expanded on a pass, so that nobody trusts it without seeing them.
  const open =
    page.warnings.length <= 3 || page.kind === "compare" || page.headline.tone === "good";
  return (
    page.warnings.length > 0 &&
    h(
      "details",
      { class: "warnings", id: "warnings", ...(open ? { open: "" } : {}) },
      h(
        "summary",
        { id: "warnings-summary" },
        `${countOf(page.warnings.length, "warning")} about these figures`,
      ),
      h(
        "ul",
        {},
        page.warnings.map(({ message }) => h("li", {}, message)),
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
