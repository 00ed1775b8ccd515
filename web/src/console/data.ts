// What a gateway's page holds as `live`, and what its search answers.
import type { Explanation, Fact, Stage, Task } from "../data";
import type { Agreement, Trial } from "../sections/trials";

export type Times = Record<"p50" | "p95" | "p99", number | null>;

export interface Figures extends Record<
  "requests" | "failed" | "cancelled" | "failed_over" | "met" | "missed" | "slow",
  number
> {
  wait_ms: Times;
  total_ms: Times;
}

export interface Priced extends Figures {
  cost_usd: number | null;
  /** Answers whose cost is unknown. */
  unpriced: number;
}

export interface Row extends Priced {
  name: string;
}

export interface Route extends Row {
  budgets: string[];
  techniques: ({
    technique: string;
    saved_ms: number | null;
    saved_usd: number | null;
  } & Record<"requests" | "won" | "cut_short" | "unpriced", number>)[];
}

export interface Listed {
  at: string;
  id: string | null;
  route: string;
  target: string;
  tenant: string | null;
  status: string;
  error: string | null;
  wait_ms: number | null;
  duration_ms: number | null;
}

/** The requests that the address selects, on every gateway that shares the store. */
export interface Selection {
  since: string;
  from: number;
  to: number;
  all: Priced;
  period_ms: number;
  periods: (Figures & { from: number })[];
  routes: Route[];
  targets: (Row & { failed_attempts: number; outrun: number })[];
  models: Row[];
  tenants: Row[];
  slowest: Listed[];
  failed: Listed[];
  why: {
    route: string;
    target: string;
    model: string;
    requests: number;
    sampled: number;
    explanation: Explanation | null;
  } | null;
  tags: string[];
  /** How many requests the page's `summary` is of, where that is not all of them. */
  latest: number | null;
}

export interface Serving {
  at: string;
  /** The name of a key that sees only its own traffic. It gets no `routes` and no `targets`. */
  key: string | null;
  /** Is any traffic of the headline or of the selection? */
  simulated: boolean;
  routes: { route: string; queued: number; semantic_paused: boolean }[];
  targets: {
    target: string;
    in_flight: number;
    paused: boolean;
    ejected_at: string | null;
    cause: "errors" | "silence" | "no_connection" | null;
  }[];
  limits: { key: string; period: "day" | "month"; spent_usd: number; limit_usd: number }[];
  trials: Trial[];
  agreement: Agreement[];
  cluster: { up: boolean; replicas: number } | null;
  /** What is wrong with the address. */
  error: string | null;
  selection: Selection | null;
}

export type Found =
  | { error: string }
  | {
      id: string;
      found: number;
      all_found: boolean;
      requests: {
        target: string;
        status: string;
        trace_id: string | null;
        facts: Fact[];
        stages: Stage[];
      }[];
      tasks: Task[];
    };
