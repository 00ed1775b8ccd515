import type { Saving } from "../data";
import { type Child, section } from "../dom";
import { count, ms, or, signed, usd } from "../format";
import { table } from "../table";

export function savings(all: Saving[]): Child {
  if (all.length === 0) return null;
  return section(
    "savings",
    "What the techniques saved",
    "Totals, as the gateway estimates them. Money saved is net of what the technique cost.",
    null,
    table(
      "Savings",
      "lvrrr",
      ["Route", "Applied", "Requests", "Time saved", "Money saved"],
      all.map((one) => [
        one.route,
        one.applied.replaceAll("_", " "),
        count(one.requests),
        or(one.saved_ms, signed(ms)),
        or(one.saved_usd, signed(usd)),
      ]),
    ),
  );
}
