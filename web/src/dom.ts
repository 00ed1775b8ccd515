// Builds DOM elements. Strings are added as text, so a server's or user's words never become markup.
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

/** A formatted number. Its `data-json` attribute holds its path in the --json output. */
export function figure(
  path: string,
  value: number | null,
  format: (known: number) => string,
): HTMLElement {
  return h("span", { "data-json": path }, value === null ? none : format(value));
}

export function badge(tone: Tone | "quiet", text: string): HTMLElement {
  return h(
    "span",
    { class: `badge ${tone}` },
    tone !== "quiet" && marks[tone] && h("span", { "aria-hidden": "true" }, `${marks[tone]} `),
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
  // A line must not break inside a flag, as it would at a hyphen.
  const parts = text.split(/((?<=\s)--\S+)/);
  const block = h(
    "code",
    {},
    parts.map((part, i) => (i % 2 === 1 ? h("span", {}, part) : part)),
  );
  const button = h("button", { type: "button", id }, "Copy");
  button.addEventListener("click", () => {
    getSelection()?.selectAllChildren(block);
    // The clipboard API needs a secure context. Without one, the reader copies the selection.
    if (!isSecureContext) return;
    navigator.clipboard.writeText(text).then(
      () => (button.textContent = "Copied"),
      () => (button.textContent = "Selected"),
    );
  });
  return h("div", { class: "code" }, h("pre", {}, block), button);
}
