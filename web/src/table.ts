// Responsive tables. One that is too wide stacks each row's cells, so that no column is hidden.
import { type Child, h } from "./dom";

const kinds: Record<string, string> = {
  l: "left",
  r: "right",
  v: "left state",
  w: "left wide",
  b: "left bar",
  n: "left remark",
};

/**
 * `columns` has one letter per column; the first column is always the row's name. `l` is a short
 * text, `r` a number, `v` a verdict, `w` a long text and `b` a bar. `n` is a remark, which is shown
 * under the whole row and so must come last.
 */
export function table(
  name: string,
  columns: string,
  header: Child[],
  rows: Child[][],
): HTMLElement {
  const kind = (column: number) => (column === 0 ? "name" : (kinds[columns.charAt(column)] ?? ""));
  // In a stacked table, a long text is far from its column heading, so it repeats the heading.
  const label = (cell: Child, column: number) =>
    cell &&
    columns[column] === "w" &&
    h("span", { class: "label" }, h("span", {}, header[column]).textContent, ": ");
  const row = (cells: Child[]) =>
    h(
      "tr",
      {},
      cells.map((cell, i) =>
        h(
          i === 0 ? "th" : "td",
          { class: kind(i), ...(i === 0 && { scope: "row" }) },
          label(cell, i),
          cell,
        ),
      ),
    );
  return h(
    "div",
    { class: "scroll", tabindex: "0", role: "region", "aria-label": name, id: `table-${name}` },
    h(
      "table",
      { style: `--columns:${columns.replace("n", "").length}` },
      header.length > 0 &&
        h(
          "thead",
          {},
          h(
            "tr",
            {},
            header.map((cell, i) => h("th", { scope: "col", class: kind(i) }, cell)),
          ),
        ),
      h("tbody", {}, rows.map(row)),
    ),
  );
}

/** A heading of two lines. */
export const heading = (title: string, part: string): Child => [title, h("small", {}, part)];

export function fitTables(): void {
  const frames = [...document.querySelectorAll(".scroll")];
  for (const frame of frames) frame.classList.remove("stacked");
  for (const frame of frames.filter((each) => each.scrollWidth > each.clientWidth))
    frame.classList.add("stacked");
}
