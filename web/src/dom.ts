// Everything is added as text, so nothing that a server or a file said can become markup.
import type { Fact, Tone } from "./data";
import { marks, none } from "./format";

export type Child = Node | string | null | false | undefined | Child[];

function append(parent: Element, child: Child): void {
  if (Array.isArray(child)) {
    for (const each of child) append(parent, each);
  } else if (child) {
    parent.append(child);
  }
}

export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Record<string, string> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  append(element, children);
  return element;
}

/** A figure that says where in --json it stands. */
export function figure(
  path: string,
  value: number | null,
  format: (known: number) => string,
): HTMLElement {
  return h("span", { "data-json": path }, value === null ? none : format(value));
}

export function badge(tone: Tone, text: string): HTMLElement {
  return h(
    "span",
    { class: `badge ${tone}` },
    marks[tone] && h("span", { "aria-hidden": "true" }, `${marks[tone]} `),
    text,
  );
}

export function facts(list: Fact[]): HTMLElement {
  return h(
    "dl",
    { class: "facts" },
    list.map(([label, text]) => h("div", {}, h("dt", {}, label), h("dd", {}, text))),
  );
}

/** `alignment` has an l or an r for each column. A wide table scrolls, by keyboard too. */
export function table(
  name: string,
  alignment: string,
  header: Child[],
  rows: Child[][],
): HTMLElement {
  const side = (column: number) => (alignment[column] === "r" ? "right" : "left");
  const row = (cells: Child[]) =>
    h(
      "tr",
      {},
      cells.map((cell, i) =>
        i === 0 ? h("th", { scope: "row" }, cell) : h("td", { class: side(i) }, cell),
      ),
    );
  return h(
    "div",
    { class: "scroll", tabindex: "0", role: "region", "aria-label": name, id: `table-${name}` },
    h(
      "table",
      {},
      h(
        "thead",
        {},
        h(
          "tr",
          {},
          header.map((cell, i) => h("th", { scope: "col", class: side(i) }, cell)),
        ),
      ),
      h("tbody", {}, rows.map(row)),
    ),
  );
}

export function section(
  id: string,
  title: string,
  lead: string,
  controls: Child,
  ...body: Child[]
): HTMLElement {
  return h(
    "section",
    { class: "card", id, "aria-labelledby": `${id}-title` },
    h(
      "header",
      {},
      h("div", {}, h("h2", { id: `${id}-title` }, title), lead && h("p", { class: "lead" }, lead)),
      h("div", { class: "controls" }, controls),
    ),
    body,
  );
}

export const note = (text: string): HTMLElement => h("p", { class: "note" }, text);

export function code(id: string, text: string): HTMLElement {
  const block = h("code", {}, text);
  const button = h("button", { type: "button", id }, "Copy");
  button.addEventListener("click", () => {
    getSelection()?.selectAllChildren(block);
    // Only a secure page has a clipboard; on any other the selection is left to copy.
    if (!isSecureContext) return;
    navigator.clipboard.writeText(text).then(
      () => (button.textContent = "Copied"),
      () => (button.textContent = "Selected"),
    );
  });
  return h("div", { class: "code" }, h("pre", {}, block), button);
}
