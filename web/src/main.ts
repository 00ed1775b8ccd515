import { paintCharts } from "./chart";
import { gatewayConsole } from "./console";
import { type Child, h } from "./dom";
import { moment, useTitles } from "./format";
import { rememberPlace } from "./place";
import { comparison } from "./sections/comparison";
import { curves } from "./sections/curves";
import { explanation } from "./sections/explanation";
import { failures } from "./sections/failures";
import { details, overview } from "./sections/figures";
import { history } from "./sections/history";
import { lengths } from "./sections/lengths";
import { live } from "./sections/live";
import { load } from "./sections/load";
import { ranking } from "./sections/pick";
import { planning } from "./sections/plan";
import { savings } from "./sections/savings";
import { slowest } from "./sections/slowest";
import { stages, stagesByLoad } from "./sections/stages";
import { tasks } from "./sections/tasks";
import { traces } from "./sections/traces";
import { agreement, trials } from "./sections/trials";
import { tuning } from "./sections/tune";
import { commands, verdict, warnings } from "./sections/verdict";
import { week } from "./sections/week";
import { choose, type Context, contextOf } from "./state";
import { fitTables } from "./table";
import { current, keepUpToDate } from "./updates";

const darkness = matchMedia("(prefers-color-scheme: dark)");

function findings(context: Context): Child {
  const { page: shown } = context;
  if (shown.kind === "explain") return explanation(context, shown.summary);
  if (shown.kind === "pick") return ranking(context, shown.summary);
  if (shown.kind === "tune") return tuning(context, shown.summary);
  if (shown.kind === "compare") return comparison(context, shown.summary);
  return shown.live && "stations" in shown.live && live(shown.live, shown.kind);
}

/** With `tabled`, the table of results and the stages are already on the page. */
function figures(context: Context, tabled: boolean): Child {
  const { page } = context;
  const weekly = week(context);
  const one = details(context);
  const leads = context.all.length === 1 && !page.live && !tabled;
  return [
    !tabled && [
      leads ? one : page.kind !== "explain" && page.kind !== "tune" && overview(context),
      stages(context),
      stagesByLoad(context),
    ],
    page.live
      ? [history(context), weekly, curves(context), lengths(context)]
      : [curves(context), lengths(context), load(context), history(context), weekly],
    page.kind === "report" && savings(page.summary.savings ?? []),
    page.kind === "report" && agreement(page.summary.agreement ?? []),
    page.kind !== "compare" && tasks(context, page.summary.tasks ?? []),
    slowest(context),
    failures(context),
    !leads && one,
  ];
}

function notice(): HTMLElement {
  const words: Partial<Record<typeof current.state, string>> = {
    loading: "Loading…",
    paused: "Paused while you read. The headline stays live.",
  };
  const text = words[current.state];
  return h(
    "p",
    { class: "notice", id: "notice", role: "status", ...(!text && { hidden: "" }) },
    text,
  );
}

function trouble(): Child {
  const { page, state } = current;
  if (!page.live || (state !== "silent" && state !== "refused")) return null;
  const name = page.kind === "serve" ? "gateway" : page.kind === "collect" ? "collector" : "watch";
  const cause =
    state === "refused"
      ? `The ${name} no longer takes your key. Reload the page, and give a key as the password.`
      : `The ${name} is not answering.`;
  const text = `${cause} This is how things stood at ${moment(page.live.at)}.`;
  return h("p", { class: "stale", role: "alert" }, text);
}

function masthead(context: Context): Child {
  const [theme, control] = choose(context, "theme", "Colours", [
    ["auto", "System colours"],
    ["light", "Light"],
    ["dark", "Dark"],
  ]);
  document.documentElement.dataset.theme =
    theme === "auto" ? (darkness.matches ? "dark" : "light") : theme;
  const { kind, live: serving } = context.page;
  return h(
    "header",
    { class: "masthead" },
    h(
      "p",
      {},
      h("span", { class: "logo", "aria-hidden": "true" }),
      h("strong", {}, "tokenpace"),
      ` ${kind}`,
      serving && "key" in serving && serving.key !== null && `, for ${serving.key}`,
    ),
    control,
  );
}

function body(context: Context): Child {
  const { page } = context;
  if (page.kind === "serve" && page.live && "selection" in page.live)
    return gatewayConsole(context, page.live, page.summary, current.found);
  if (page.kind === "plan") return [warnings(context), planning(context, page.summary)];
  if (page.kind === "trial") return trials(page.summary.trials);
  const ofTraces =
    page.kind !== "compare" &&
    page.kind !== "explain" &&
    context.all.some(({ view }) => view.traced);
  return [
    warnings(context),
    findings(context),
    ofTraces ? traces(context, (part) => figures(part, true)) : figures(context, false),
  ];
}

function fit(): void {
  fitTables();
  paintCharts();
}

const title = () => `${current.page.headline.word} · tokenpace ${current.page.kind}`;

function draw(): void {
  const { page } = current;
  useTitles(page.titles);
  const context = contextOf(page, draw);
  const restorePlace = rememberPlace();
  const main = h(
    "main",
    { id: "page" },
    masthead(context),
    notice(),
    trouble(),
    verdict(context),
    body(context),
    page.kind !== "serve" && commands(context),
    h(
      "footer",
      {},
      `Made by tokenpace ${page.version}. `,
      page.live
        ? "This page keeps itself up to date."
        : "This file is self-contained, and works offline.",
    ),
  );
  document.getElementById("page")?.replaceWith(main);
  document.title = title();
  fit();
  restorePlace();
}

function drawTop(): void {
  const restorePlace = rememberPlace();
  for (const fresh of [notice(), verdict(contextOf(current.page, draw))]) {
    const old = document.getElementById(fresh.id);
    if (old && !old.isEqualNode(fresh)) old.replaceWith(fresh);
  }
  document.querySelector(".stale")?.remove();
  document.title = title();
  restorePlace();
}

draw();
performance.mark("drawn");
addEventListener("resize", fit);
darkness.addEventListener("change", draw);
if (current.page.live && location.protocol.startsWith("http")) keepUpToDate(draw, drawTop);
