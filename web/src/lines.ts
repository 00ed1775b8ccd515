// Lines that join the points of several results. A result keeps its colour in every chart.
import * as Plot from "@observablehq/plot";
import { legend, mark, symbol } from "./chart";
import { type Child, h, note } from "./dom";
import { type Context, groupBy, mostShown, type Series } from "./state";

export interface Line<Point> {
  name: string;
  points: Point[];
  colour: string;
  /** Lengths of dash and gap, where another line has the same colour. */
  dash: number[];
}

interface Owned {
  x: number;
  name: string;
  series: Series;
}

const dashes = [[], [7, 4], [2, 3], [14, 4], [9, 3, 2, 3], [4, 8]];

/**
 * One line for each name that has a result with a ticked checkbox. If there are more results than
 * can be ticked, the unticked ones stay on the line too.
 */
export function linesOf<Point extends Owned>(context: Context, points: Point[]): Line<Point>[] {
  const { all, shown, page } = context;
  const isTicked = ({ series }: Point) => series.slot !== undefined;
  // An `explain` page has one target and no checkboxes, so all its lines have one colour.
  const single = page.kind === "explain" ? (shown[0]?.colour ?? "var(--accent)") : undefined;
  const lines: Line<Point>[] = [];
  for (const [name, own] of groupBy(points, (point) => point.name)) {
    const ticked = own.filter(isTicked);
    if (ticked.length === 0 && !single) continue;
    const [first, ...more] = new Set(ticked.map(({ series }) => series.colour));
    const colour = single ?? (first && more.length === 0 ? first : "var(--soft)");
    const alike = lines.filter((line) => line.colour === colour).length;
    lines.push({
      name,
      points: (single || all.length > mostShown ? own : ticked).sort((a, b) => a.x - b.x),
      colour,
      dash: dashes[alike % dashes.length] ?? [],
    });
  }
  return lines;
}

export const strokeOf = ({ colour, dash }: Line<unknown>): Plot.LineOptions => ({
  stroke: colour,
  strokeWidth: 2,
  strokeDasharray: dash.join(" ") || undefined,
  strokeLinecap: "butt",
});

export const colourOn = (line: Line<unknown>, { slot, colour }: Series): string =>
  slot === undefined ? line.colour : colour;

/** A ticked result's point has its own colour and shape; an unticked one gets a small dot. */
export function pointsOn<Point extends Owned>(
  line: Line<Point>,
  y: (point: Point) => number | null,
  isHollow: (point: Point) => boolean,
): Plot.Markish {
  return line.points.map((point) => {
    const { slot } = point.series;
    const colour = colourOn(line, point.series);
    return Plot.dot([point], {
      x: "x",
      y,
      r: slot === undefined ? 3 : 5,
      symbol: symbol(slot ?? 0),
      stroke: colour,
      fill: isHollow(point) ? "var(--card)" : colour,
    });
  });
}

function keyOf({ colour, dash }: Line<unknown>): Child {
  let at = 0;
  const stops = dash.map(
    (length, i) => `${i % 2 ? "transparent" : colour} ${at}px ${(at += length)}px`,
  );
  const paint = at > 0 ? `repeating-linear-gradient(90deg,${stops.join()})` : colour;
  return h("span", { class: "key line", style: `background:${paint}`, "aria-hidden": "true" });
}

/** Lists the lines if `named`, and any point whose colour differs from its line's. */
export function legendOf(lines: Line<Owned>[], named: boolean): Child {
  const apart = lines.flatMap(({ points, colour }) =>
    points.flatMap(({ series }) =>
      series.slot !== undefined && series.colour !== colour ? [series] : [],
    ),
  );
  if (lines.length === 0) return note("Tick a result above to see it here.");
  return legend([
    ...(named ? lines : []).map((line): [Child, string] => [keyOf(line), line.name]),
    ...[...new Set(apart)].map((series): [Child, string] => [mark(series), series.view.label]),
  ]);
}
