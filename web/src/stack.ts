// Bars that are each one wait, divided into its parts.
import * as Plot from "@observablehq/plot";
import { chart, colour, gridAxis, timeAxis } from "./chart";
import type { Child } from "./dom";
import { ms, percent, share } from "./format";

export interface Piece {
  title: string;
  size: number;
  slot: number;
}

export interface Bar {
  label: string;
  pieces: Piece[];
}

/** With `asShares`, every bar has the full width. */
export function stackedBars(id: string, name: string, bars: Bar[], asShares = false): Child {
  const placed = bars.flatMap(({ label, pieces }, y) => {
    const whole = pieces.reduce((sum, { size }) => sum + size, 0);
    let x2 = 0;
    return pieces
      .filter(({ size }) => size > 0)
      .map((piece) => {
        const x1 = x2;
        x2 += asShares ? piece.size / whole : piece.size;
        return { ...piece, label, whole, y, x1, x2, x: (x1 + x2) / 2, fill: colour(piece.slot) };
      });
  });
  const longest = Math.max(1e-3, ...placed.map(({ x2 }) => x2));
  const marginLeft = 16 + 7 * Math.max(...bars.map(({ label }) => label.length));
  return chart(id, name, (width) => ({
    height: 30 + (bars.length > 2 ? 40 : 60) * bars.length,
    marginLeft,
    marginTop: 4,
    marginBottom: 26,
    x: asShares
      ? { ...gridAxis, domain: [0, 1], tickFormat: percent, ticks: width / 130 }
      : timeAxis(longest, width / 130),
    y: {
      type: "band",
      domain: [...bars.keys()],
      tickFormat: (y: number) => bars[y]?.label ?? "",
      label: null,
      tickSize: 0,
      padding: 0.25,
    },
    color: { type: "identity" },
    marks: [
      Plot.barX(placed, {
        y: "y",
        x1: "x1",
        x2: "x2",
        fill: "fill",
        stroke: "var(--card)",
        strokeWidth: 2,
        rx: 4,
      }),
      Plot.text(
        placed.filter(
          ({ x1, x2, title }) =>
            ((x2 - x1) / longest) * (width - marginLeft - 22) > 8 + 8 * title.length,
        ),
        {
          y: "y",
          x: "x",
          text: "title",
          fill: ({ slot }: Piece) => (slot === 0 ? "var(--card)" : "#000"),
          fontWeight: 600,
        },
      ),
    ],
    spots: placed.map(({ x, y, label, title, size, whole }) => ({
      x,
      y,
      lines: [`${title}, ${label}`, `${ms(size)}, ${share(size, whole)} of the wait`],
    })),
  }));
}
