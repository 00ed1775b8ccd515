// Charts that resize with their container, with one tooltip for pointer, touch and keyboard.
import * as Plot from "@observablehq/plot";
import { type Child, h } from "./dom";
import { shortMs } from "./format";
import type { Series } from "./state";

export interface Spot {
  x: unknown;
  y: unknown;
  /** The tooltip's lines; the first is its title. */
  lines: string[];
  /** What a click on it does, or Enter. */
  choose?: () => void;
}

export interface Drawing extends Plot.PlotOptions {
  spots: Spot[];
  /** The pointer picks the nearest spot from left to right, however high it is. */
  byX?: boolean;
}

const symbols = [
  "circle",
  "square",
  "diamond",
  "triangle",
  "star",
  "wye",
  "hexagon",
  "cross",
] as const;
const glyphs = "●■◆▲★Y⬢✚";

/** The Okabe-Ito palette, defined in style.css. Each colour has a shape too, for colour-blind readers. */
export const colour = (slot: number): string => `var(--series-${slot % symbols.length})`;
export const symbol = (slot: number): Plot.SymbolName => symbols[slot % symbols.length] ?? "circle";

export function swatch(slot: number, glyph = glyphs[slot % symbols.length]): HTMLElement {
  return h(
    "span",
    { class: "swatch", style: `color:${colour(slot)}`, "aria-hidden": "true" },
    glyph,
  );
}

/** A result's colour and shape; blank if the result is not selected. */
export function mark({ slot, colour: own }: Series): HTMLElement {
  const element = swatch(slot ?? 0, slot === undefined ? "" : undefined);
  element.style.color = own;
  return element;
}

export function legend(entries: ([Child, string] | false)[]): HTMLElement {
  return h(
    "ul",
    { class: "legend" },
    entries.map((entry) => entry && h("li", {}, entry)),
  );
}

export const lineKey = (style: string): HTMLElement =>
  h("span", { class: `key ${style}`, "aria-hidden": "true" });

/** A log scale from `low`. It uses "symlog", because Plot's "log" drops some tick labels. */
export const logScale = (low: number): Plot.ScaleOptions => ({
  type: "symlog",
  constant: low / 1e3,
});

export const gridAxis = { grid: true, label: null, tickSize: 0 };

/** A linear axis of milliseconds, from zero to `end`. */
export function timeAxis(end: number, ticks: number): Plot.ScaleOptions {
  return { ...gridAxis, domain: [0, end], tickFormat: shortMs, ticks };
}

/** From zero, unless the values are so far apart that only a log scale shows them all. */
export function valueAxis(
  values: (number | null)[],
  tickFormat: (value: number) => string,
  farApart = 25,
): Plot.ScaleOptions {
  const known = values.filter((value): value is number => value !== null && value > 0);
  const low = known.reduce((a, b) => Math.min(a, b), Infinity);
  const high = known.reduce((a, b) => Math.max(a, b), 0) || 1;
  const common = { ...gridAxis, tickFormat };
  if (high / low < farApart) return { ...common, domain: [0, high * 1.06], ticks: 5 };
  const ticks = [];
  for (let power = 10 ** Math.floor(Math.log10(low)); power <= high; power *= 10) {
    ticks.push(...(high / low > 1e3 ? [1] : [1, 2, 5]).map((step) => step * power));
  }
  const domain = [low / 1.15, high * 1.3] as const;
  return {
    ...common,
    ...logScale(low),
    clamp: true,
    domain,
    ticks: ticks.filter((tick) => tick >= domain[0] && tick <= domain[1]),
  };
}

function pixel(scale: Plot.Scale | undefined, value: unknown): number {
  return Number(scale?.apply(value)) + (scale?.bandwidth ?? 0) / 2;
}

function addTooltip(
  frame: HTMLElement,
  plot: ReturnType<typeof Plot.plot>,
  spots: Spot[],
  byX: boolean,
): AbortController {
  const [x, y] = [plot.scale("x"), plot.scale("y")];
  const places = spots.map((spot) => ({
    left: pixel(x, spot.x),
    top: pixel(y, spot.y),
    lines: spot.lines,
  }));
  const ring = h("div", { class: "ring", hidden: "" });
  const tip = h("div", { class: "tip", role: "status", hidden: "" });
  frame.append(ring, tip);
  let current = -1;

  const show = (index: number) => {
    const place = places[(current = index)];
    ring.hidden = tip.hidden = !place;
    if (!place) return;
    tip.replaceChildren(...place.lines.map((line, i) => h(i === 0 ? "strong" : "div", {}, line)));
    ring.style.translate = `${place.left}px ${place.top}px`;
    const left = Math.max(
      0,
      Math.min(place.left - tip.offsetWidth / 2, frame.clientWidth - tip.offsetWidth),
    );
    const above = place.top - tip.offsetHeight - 14;
    tip.style.translate = `${left}px ${above < -8 ? place.top + 14 : above}px`;
  };
  const point = (event: PointerEvent) => {
    const box = frame.getBoundingClientRect();
    const distances = places.map(({ left, top }) =>
      Math.hypot(left - (event.clientX - box.left), byX ? 0 : top - (event.clientY - box.top)),
    );
    show(distances.indexOf(Math.min(...distances.filter((distance) => distance < 120))));
  };
  const press = (event: KeyboardEvent) => {
    if (event.key === "Enter") spots[current]?.choose?.();
    const last = places.length - 1;
    const moves: Record<string, number> = {
      ArrowRight: Math.min(current + 1, last),
      ArrowLeft: Math.max(current - 1, 0),
      ArrowDown: Math.min(current + Math.ceil(last / 10), last),
      ArrowUp: Math.max(current - Math.ceil(last / 10), 0),
      Home: 0,
      End: last,
      Escape: -1,
    };
    const next = moves[event.key];
    if (next === undefined) return;
    event.preventDefault();
    show(next);
  };

  const listening = new AbortController();
  const options = { signal: listening.signal };
  frame.addEventListener("pointermove", point, options);
  frame.addEventListener("pointerdown", point, options);
  frame.addEventListener("click", () => spots[current]?.choose?.(), options);
  frame.classList.toggle(
    "clickable",
    spots.some((spot) => spot.choose),
  );
  frame.addEventListener("keydown", press, options);
  frame.addEventListener(
    "pointerleave",
    (event) => {
      if (event.pointerType === "mouse") show(-1);
    },
    options,
  );
  frame.addEventListener(
    "focus",
    () => {
      if (frame.matches(":focus-visible")) show(0);
    },
    options,
  );
  frame.addEventListener(
    "blur",
    () => {
      show(-1);
    },
    options,
  );
  return listening;
}

const painters = new WeakMap<Element, () => void>();

/** An empty frame, which paintCharts() fills once it has a width. */
export function chart(id: string, name: string, drawing: (width: number) => Drawing): HTMLElement {
  const frame = h("div", {
    class: "chart",
    id: `${id}-chart`,
    tabindex: "0",
    role: "group",
    "aria-label": `${name}. The arrow keys read its points.`,
  });
  let painted = 0;
  let tooltip: AbortController | undefined;
  painters.set(frame, () => {
    const width = frame.clientWidth;
    if (width === painted || width < 200) return;
    const { spots, byX = false, ...options } = drawing((painted = width));
    const plot = Plot.plot({
      width,
      height: width < 520 ? 240 : 300,
      marginLeft: 62,
      marginRight: 22,
      marginTop: 18,
      marginBottom: 42,
      ...options,
    });
    plot.setAttribute("aria-hidden", "true");
    frame.replaceChildren(plot);
    tooltip?.abort();
    tooltip = addTooltip(frame, plot, spots, byX);
  });
  return frame;
}

export function paintCharts(): void {
  for (const frame of document.querySelectorAll(".chart")) painters.get(frame)?.();
}
