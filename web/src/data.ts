// What the program embeds in a page. `summary` is exactly what --json prints.
import type { Serving } from "./console/data";
import type { Plan } from "./sections/plan";
import type { Agreement, Trial } from "./sections/trials";

export type Verdict = "pass" | "fail" | "undecided";
export type Shift = "same" | "faster" | "slower" | "undecided";
export type Tone = "good" | "bad" | "unsure" | "plain";
export type Cache = "hit" | "miss" | "unknown";
export type Interval = [number | null, number | null];
export type Percentile = "p1" | "p5" | "p50" | "p95" | "p99";
export type Metric =
  "ttft_ms" | "ttfo_ms" | "total_ms" | "tps" | "tpot_ms" | "max_gap_ms" | "task_ms" | "stall_ms";

/** Milliseconds on the critical path, by the name of the stage. */
export type StageTimes = Record<string, number>;

export interface Distribution extends Record<Percentile | "mean" | "min" | "max", number | null> {
  n: number;
  intervals: Record<Percentile, Interval>;
}

export interface Conditions {
  target: string | null;
  api: string | null;
  concurrency: number | null;
  rate: number | null;
  speed: number | null;
  cache_mode: string | null;
  purpose: string | null;
  capacity_role: string | null;
  route: string | null;
  budget: string | null;
  simulated: boolean;
}

export interface Clause {
  clause: string;
  metric: string;
  percentile: number;
  limit: number | null;
  observed: number | null;
  verdict: Verdict;
  requests: number;
  misses: number;
}

export interface Result extends Record<Metric, Distribution> {
  result: number;
  conditions: Conditions;
  slice?: Record<string, string | number | boolean | null>;
  requests: number;
  failed: number;
  cancelled: number;
  unfinished: number;
  too_few: boolean;
  requests_per_s: number | null;
  goodput_per_s: number | null;
  cost_usd: number | null;
  verdict: Verdict | null;
  sentence: string | null;
  deciding_clause: string | null;
  clauses: Clause[];
  failures: { status: string; http_status: number | null; count: number; message: string }[];
  stages_ms: StageTimes | null;
  tail_stages_ms: StageTimes | null;
}

export type Band = [n: number, p50: number | null, p95: number | null];
export type Period = [
  index: number,
  requests: number,
  failed: number,
  missed: number,
  wait: Band,
  total: Band,
  rate: Band,
];
export type Dot = [
  at: number,
  status: string,
  ttft: number | null,
  wait: number | null,
  total: number | null,
  tokens: number | null,
  cache: Cache,
  rate: number | null,
];

export interface Request {
  id: number;
  at: number;
  status: string;
  error: string | null;
  ttft_ms: number | null;
  ttfo_ms: number | null;
  total_ms: number | null;
  duration_ms: number | null;
  max_gap_ms: number | null;
  input_tokens: number | null;
  output_tokens: number | null;
  marks: [ms: number, tokens: number][];
}

export interface Slowest {
  succeeded: Request[];
  failed: Request[];
}

export type Fact = [label: string, text: string];

/** The chart data of one result. `views[i]` belongs to `results[i]`. */
export interface View {
  label: string;
  length_series: string;
  load_series: string;
  noun: "request" | "turn" | "task";
  /** Is each request one call that streams tokens? */
  generates: boolean;
  /** The figure that heads its others. */
  first_metric: Metric;
  traced: boolean;
  /** Is each record a task or a voice turn, whose calls are in other results? */
  holds_tasks: boolean;
  /** Its own, on a page of traces. */
  titles?: Record<Metric, string>;
  turns: Turn[];
  facts: Fact[];
  curves: Record<Metric, number[]>;
  from: number;
  to: number;
  period_ms: number;
  periods: Period[];
  week: Period[];
  lengths: [cache: Cache, tokens: number, ttft: Band][];
  dots: Dot[];
  slowest_to_end: Slowest;
  slowest_to_begin: Slowest;
  /** One for each of the result's `failures`. */
  causes: { title: string; remedy: string; over_own_limit: boolean }[];
  /** Why it did not pass, or else empty. */
  reason: string;
  chosen_by_outcome: boolean;
}

export interface Stage {
  kind: "model" | "tool" | "span";
  name: string;
  start_ms: number;
  ms: number;
  queue_ms: number | null;
  ttft_ms: number | null;
  status: string | null;
}

export interface Turn {
  kind: "typical" | "slowest";
  id: number;
  at: number;
  wait_ms: number;
  stage_count: number;
  stages: Stage[];
  path: [stage: number, start_ms: number, ms: number][];
}

export interface Saving {
  route: string;
  applied: string;
  requests: number;
  saved_ms: number | null;
  saved_usd: number | null;
}

export interface Task {
  task: number;
  trace_id: string | null;
  started_at: string;
  calls: number;
  total_ms: number;
  model_ms: number;
  span_ms: number;
  tool_ms: number;
  stages: Stage[];
}

export interface Run {
  results: Result[];
  tasks?: Task[];
  savings?: Saving[];
  agreement?: Agreement[];
  capacities?: { passed: number | null; points: { result: number }[] }[];
}

export type Part =
  | "network"
  | "queue"
  | "prefill"
  | "cold_start"
  | "thinking"
  | "other"
  | "generation"
  | "leading_silence";

export interface Split {
  parts_ms: Partial<Record<Part, number | null>>;
  tail_parts_ms: Partial<Record<Part, number | null>>;
  basis: Partial<Record<Part, string | null>>;
}

export interface Explanation extends Run, Split {
  conditions: Conditions;
  mean_ttfo_ms: number;
  tail_ttfo_ms: number | null;
  percentile: number;
  stages_ms: StageTimes | null;
  tail_stages_ms: StageTimes | null;
  blamed_stage: string | null;
  tail_blamed_stage: string | null;
  tied_stages: string[];
  stage_parts: (Split & { stage: string; api: string })[];
  advice: {
    stage: string | null;
    title: string;
    saved_ms: number | null;
    tail_saved_ms: number | null;
    of: string;
    when: string | null;
    evidence: string;
    apply: string;
    route: { line: string; note: string }[];
  }[];
  tail_drivers: {
    description: string;
    share_of_all: number;
    share_of_tail: number;
    extra_ms: number;
  }[];
  limits: string[];
  explained_results: number[];
}

export interface Candidate {
  target: string;
  verdict: Verdict;
  latency_ms: number | null;
  cost_usd: number | null;
  answers_per_hour: number | null;
  quality: number | null;
  quality_interval: Interval;
  frontier: boolean;
  reasons: string[];
}

export interface Pick extends Run {
  rank: string;
  rank_reason: string;
  latency_metric: string;
  ranked: Candidate[];
  undecided: Candidate[];
  excluded: Candidate[];
  routes: string | null;
}

export type Gauge = "ttfo_ms" | "tpot_ms" | "total_ms" | "task_ms" | "requests_per_s" | "capacity";
export type Effects = Partial<Record<Gauge, { ratio: number; interval: Interval }>>;

export interface Variant {
  target: string;
  place: number;
  command: string;
  fate: string;
  state: string;
  verdict: Verdict | null;
  reasons: string[];
  log: string | null;
  launches: number;
  result: number | null;
  latency_ms: number | null;
  capacity: number | null;
  cold_start_ms: number | null;
  peak_mb: number | null;
  quality: number | null;
  quality_interval: Interval;
  effects: Effects;
  confirmed: Effects;
}

export interface Tuning extends Run {
  reference: string | null;
  command: string | null;
  goal: Gauge;
  latency_metric: string;
  ranked: Variant[];
  undecided: Variant[];
  excluded: Variant[];
}

export interface Change {
  before: number;
  after: number;
  ratio: number;
  interval: Interval;
  interval_text: string;
  verdict: Shift;
  gates: boolean;
  repeats: boolean;
}

export interface StageChange extends Record<
  "mean" | "tail",
  { before_ms: number; after_ms: number; slower: boolean }
> {
  stage: string;
  new: boolean;
  gone: boolean;
}

export interface Side {
  description: string;
  conditions: Conditions;
  requests: number;
  failed: number;
}

export interface Pair {
  verdict: Shift;
  sentence: string;
  label: string;
  too_few: boolean;
  stages: StageChange[];
  drift_sentence: string;
  before: Side;
  after: Side;
  count_rows: { title: string; before: string; after: string; verdict: Shift; word: string }[];
  changes: Partial<Record<Metric, Partial<Record<Percentile, Change>>>>;
}

export interface Comparison {
  deciding_pair: number;
  tolerance: number;
  pairs: Pair[];
}

export interface Live {
  at: string;
  stations: {
    target: string;
    alert: "nothing" | "shift" | "budget";
    last: { at: string; status: string; error: string | null; wait_ms: number | null } | null;
  }[];
  alerts: { at: string; status: "firing" | "resolved"; message: string }[];
}

interface Common {
  version: string;
  headline: { word: string; tone: Tone; sentences: string[] };
  facts: Fact[];
  warnings: { code: string; message: string }[];
  commands: string[];
  titles: Record<Metric, string>;
  curve_percents: number[];
  views: View[];
  live: Live | Serving | null;
}

export type Page = Common &
  (
    | { kind: "bench" | "report" | "watch" | "serve" | "collect"; summary: Run }
    | { kind: "explain"; summary: Explanation }
    | { kind: "pick"; summary: Pick }
    | { kind: "plan"; summary: Plan & Run }
    | { kind: "trial"; summary: Run & { trials: Trial[] } }
    | { kind: "tune"; summary: Tuning }
    | { kind: "compare"; summary: Comparison; results: Result[] }
  );
