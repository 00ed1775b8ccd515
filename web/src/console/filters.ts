// The time range, the filters and the search. Each is kept in the address.
import { go, link, parameter, timeText } from "../address";
import { type Child, h } from "../dom";
import type { Selection, Serving } from "./data";

export type Dimension = "route" | "target" | "model" | "tenant";
const dimensions: Dimension[] = ["route", "target", "model", "tenant"];

const ranges: [string, string][] = [
  ["5m", "Last 5 minutes"],
  ["15m", "Last 15 minutes"],
  ["1h", "Last hour"],
  ["6h", "Last 6 hours"],
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
];

// A filter leaves only its own name in the selection, so the others are remembered.
const seen = new Map(dimensions.map((dimension) => [dimension, new Set<string>()]));

function menu(
  name: string,
  label: string,
  options: [string, string][],
  chosen: string,
  onChange: (value: string) => void,
): HTMLElement {
  const select = h(
    "select",
    { id: `filter-${name}`, "aria-label": label, class: parameter(name) ? "set" : "" },
    options.map(([value, text]) => h("option", { value }, text)),
  );
  select.value = chosen;
  select.addEventListener("change", () => {
    onChange(select.value);
  });
  return select;
}

function timeInput(name: "since" | "until", label: string, time: number): Child {
  const input = h("input", {
    id: `filter-${name}-time`,
    type: "datetime-local",
    step: "1",
    "aria-label": label,
    value: timeText(time).slice(0, -1),
  });
  // A browser reports a change at each digit that is typed.
  const apply = () => {
    if (input.value && input.valueAsNumber !== time) go({ [name]: timeText(input.valueAsNumber) });
  };
  input.addEventListener("blur", apply);
  input.addEventListener("keydown", ({ key }) => {
    if (key === "Enter") input.blur();
  });
  return input;
}

function range(selection: Selection | null): Child {
  const since = parameter("since") ?? selection?.since ?? "1h";
  const usual = !parameter("until") && ranges.some(([value]) => value === since);
  const control = menu(
    "since",
    "Time range",
    [...ranges, ["other", "Between two times (UTC)"]],
    usual ? since : "other",
    (value) => {
      if (value !== "other") go({ since: value, until: null });
      else if (selection) go({ since: timeText(selection.from), until: timeText(selection.to) });
    },
  );
  return [
    control,
    !usual &&
      selection && [
        timeInput("since", "From, in UTC", selection.from),
        timeInput("until", "To, in UTC", selection.to),
      ],
  ];
}

function filter(dimension: Dimension, selection: Selection | null): Child {
  const chosen = parameter(dimension) ?? "";
  const names = seen.get(dimension) ?? new Set();
  for (const { name } of [...(selection?.[`${dimension}s`] ?? []), { name: chosen }])
    if (name && name !== "(others)") names.add(name);
  if (names.size === 0) return null;
  const options = [...names].sort().map((name): [string, string] => [name, name]);
  return menu(dimension, dimension, [["", `All ${dimension}s`], ...options], chosen, (value) => {
    go({ [dimension]: value });
  });
}

function textBox(name: string, label: string, suggestions: string[] = []): Child {
  const input = h("input", {
    id: `filter-${name}`,
    type: "search",
    placeholder: label,
    "aria-label": label,
    autocomplete: "off",
    spellcheck: "false",
    value: parameter(name) ?? "",
    class: parameter(name) ? "set" : "",
    list: `${name}-suggestions`,
  });
  const apply = () => {
    input.defaultValue = input.value;
    go({ [name]: input.value.trim() });
  };
  input.addEventListener("input", (event) => {
    // A suggestion was chosen, or the box was cleared with its button.
    const typed = event instanceof InputEvent && /^(insertText|delete)/.test(event.inputType);
    if (!typed && (input.value === "" || suggestions.includes(input.value))) apply();
  });
  const form = h(
    "form",
    { class: `by-${name}` },
    input,
    h(
      "datalist",
      { id: `${name}-suggestions` },
      suggestions.map((value) => h("option", { value })),
    ),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    apply();
  });
  return form;
}

export function filters({ selection, key, error }: Serving): Child {
  const names = ["since", "until", "tag", ...dimensions];
  return h(
    "section",
    { class: "filters", id: "filters", "aria-label": "Which requests" },
    range(selection),
    dimensions.map((each) => (each !== "tenant" || key === null) && filter(each, selection)),
    textBox("tag", "Tag: name=value", selection?.tags),
    names.some(parameter) && link(Object.fromEntries(names.map((name) => [name, null])), "Clear"),
    textBox("id", "Find a request, response or trace id"),
    error && h("p", { class: "bad-text", role: "alert" }, error),
  );
}
