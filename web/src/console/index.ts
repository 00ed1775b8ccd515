// All of a gateway's page below its headline.
import type { Run } from "../data";
import { type Child, h } from "../dom";
import { count, countOf } from "../format";
import { curves } from "../sections/curves";
import { explanation } from "../sections/explanation";
import { failures } from "../sections/failures";
import { details } from "../sections/figures";
import { lengths } from "../sections/lengths";
import { slowest } from "../sections/slowest";
import { tasks } from "../sections/tasks";
import { agreement, trials } from "../sections/trials";
import { warnings } from "../sections/verdict";
import type { Context } from "../state";
import type { Found, Selection, Serving } from "./data";
import { filters } from "./filters";
import { notable, searched } from "./requests";
import { spend } from "./spend";
import { timeline } from "./timeline";
import { traffic } from "./traffic";

const consoleWarnings = ["store_failed", "records_dropped", "range_cut", "not_indexed"];
const ownRequests = "These figures are this replica's, whatever is selected above.";

function why(context: Context, { why: found, all }: Selection): Child {
  if (!found?.explanation) return null;
  const { requests, sampled, route, target, model } = found;
  const where = `the route ${route} at ${target}${model && model !== route ? ` (${model})` : ""}`;
  const reason = requests < all.requests ? ", which has the most of the slowest requests" : "";
  const sample =
    sampled < requests
      ? ` It uses a random ${count(sampled)} of its ${countOf(requests, "request")}.`
      : "";
  return explanation(context, found.explanation, `This is for ${where}${reason}.${sample}`);
}

export function gatewayConsole(
  context: Context,
  serving: Serving,
  summary: Run,
  found: Found | null,
): Child {
  const { selection } = serving;
  const latest = selection?.latest ?? null;
  // Other warnings are about the latest requests, and go with them.
  const leads = ({ code }: { code: string }) => latest === null || consoleWarnings.includes(code);
  const { warnings: all } = context.page;
  const top = [filters(serving), searched(found), warnings(context, all.filter(leads))];
  if (!selection) return top;
  return [
    top,
    selection.periods.length > 0 && timeline(context, selection),
    traffic(context, serving, selection),
    why(context, selection),
    notable(selection),
    spend(context, serving, selection),
    trials(serving.trials, `${ownRequests} For all replicas, run tokenpace compare all.`),
    agreement(serving.agreement, ownRequests),
    tasks(context, summary.tasks ?? []),
    latest !== null &&
      h(
        "p",
        { class: "divider", id: "latest" },
        `The rest is about only the latest ${count(latest)} of these requests. For others, narrow the time.`,
      ),
    warnings(
      context,
      all.filter((each) => !leads(each)),
      "latest-warnings",
    ),
    failures(context),
    curves(context),
    lengths(context),
    slowest(context),
    // A verdict on some of them could be taken for one on all.
    latest === null && details(context),
  ];
}
