// Figures are rounded as the terminal rounds them.
import type { Interval, Metric, Percentile, Tone, Verdict } from "./data";

export const none = "–";

const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
export const count = (value: number): string => grouped.format(value);
export const countOf = (value: number, noun: string): string =>
  `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

export function number(value: number): string {
  return value >= 99.95 ? count(value) : value.toFixed(value >= 9.995 ? 1 : 2);
}

export const ms = (value: number): string =>
  value < 999.5 ? `${number(value)} ms` : `${number(value / 1e3)} s`;
export const percent = (share: number): string => `${short(share * 100)}%`;
export const share = (part: number, whole: number): string =>
  `${whole > 0 ? Math.round((100 * part) / whole) : 0}%`;
/** Rounding must not hide a failure. */
export const successRate = (value: number): string =>
  `${short(value < 100 ? Math.min(value, 99.99) : value)}%`;
export const usd = (value: number): string =>
  `$${value >= 0.1 || value === 0 ? value.toFixed(2) : value.toPrecision(2)}`;

/** With no trailing zeros, for axes and limits. */
export const short = (value: number): string =>
  value >= 1e3 ? count(value) : String(Number(value.toPrecision(4)));
export const shortMs = (value: number): string =>
  value < 1e3 ? `${short(value)} ms` : `${short(value / 1e3)} s`;

export function moment(time: number | string): string {
  return `${new Date(time).toISOString().slice(0, 19).replace("T", " ")} UTC`;
}

export const or = (value: number | null | undefined, format: (known: number) => string): string =>
  value === null || value === undefined ? none : format(value);

/** An interval in words, where too few requests may have left either end open. */
export function bounds([low, high]: Interval, format: (known: number) => string): string {
  if (low === null) return high === null ? "too few requests" : `at most ${format(high)}`;
  return high === null ? `at least ${format(low)}` : `${format(low)} to ${format(high)}`;
}

interface MetricStyle {
  title: string;
  clause: string;
  figure: (value: number) => string;
  tick: (value: number) => string;
}

const time = (clause: string): MetricStyle => ({
  title: "",
  clause,
  figure: ms,
  tick: shortMs,
});

export const metrics: Record<Metric, MetricStyle> = {
  ttft_ms: time("ttft"),
  ttfo_ms: time("ttfo"),
  total_ms: time("total"),
  tps: {
    title: "",
    clause: "tps",
    figure: (value) => `${number(value)} /s`,
    tick: (value) => `${short(value)} /s`,
  },
  tpot_ms: time("tpot"),
  max_gap_ms: time("gap"),
  task_ms: time("task"),
  stall_ms: time("stall"),
};
export const allMetrics = Object.keys(metrics) as Metric[];

/** What the figures are called depends on the kind of call that a page is about. */
export function useTitles(titles: Record<Metric, string>): void {
  for (const metric of allMetrics) metrics[metric].title = titles[metric];
}

/** The percentile for a metric's slow tail. For a rate, slow is low: p95 maps to p5. */
export function tailOf(metric: Metric, tail: 50 | 95 | 99): { key: Percentile; slowEnd: 0 | 1 } {
  if (metric !== "tps") return { key: `p${tail}`, slowEnd: 1 };
  return { key: ({ 50: "p50", 95: "p5", 99: "p1" } as const)[tail], slowEnd: 0 };
}

export const tones: Record<Verdict, Tone> = { pass: "good", fail: "bad", undecided: "unsure" };
export const marks: Record<Tone, string> = { good: "✓", bad: "✗", unsure: "?", plain: "" };

export const signed = (format: (known: number) => string) => (value: number) =>
  value < 0 ? `−${format(-value)}` : format(value);
