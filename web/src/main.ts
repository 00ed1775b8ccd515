import { paintCharts } from "./chart";
import type { Page } from "./data";
import { type Child, h } from "./dom";
import { moment, useTitles } from "./format";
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
import { routes } from "./sections/routes";
import { savings } from "./sections/savings";
import { slowest } from "./sections/slowest";
import { stages, stagesByLoad } from "./sections/stages";
import { tasks } from "./sections/tasks";
import { traces } from "./sections/traces";
import { tuning } from "./sections/tune";
import { commands, verdict, warnings } from "./sections/verdict";
import { week } from "./sections/week";
import { choose, type Context, contextOf } from "./state";
import { fitTables } from "./table";

const pollMs = 3000;
const darkness = matchMedia("(prefers-color-scheme: dark)");
let page = JSON.parse(document.getElementById("data")?.textContent ?? "") as Page;
let stale = false;

function findings(context: Context): Child {
  const { page: shown } = context;
  if (shown.kind === "explain") return explanation(context, shown.summary);
  if (shown.kind === "pick") return ranking(context, shown.summary);
  if (shown.kind === "tune") return tuning(context, shown.summary);
  if (shown.kind === "compare") return comparison(context, shown.summary);
  if (!shown.live) return null;
  return "routes" in shown.live ? routes(shown.live) : live(shown.live, shown.kind);
}

/** With `tabled`, the table of results and the stages are already on the page. */
function figures(context: Context, tabled: boolean): Child {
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
    page.kind !== "compare" && tasks(context, page.summary.tasks ?? []),
    slowest(context),
    failures(context),
    !leads && one,
  ];
}

function masthead(context: Context): Child {
  const [theme, control] = choose(context, "theme", "Colours", [
    ["auto", "System colours"],
    ["light", "Light"],
    ["dark", "Dark"],
  ]);
  document.documentElement.dataset.theme =
    theme === "auto" ? (darkness.matches ? "dark" : "light") : theme;
  return [
    h(
      "header",
      { class: "masthead" },
      h(
        "p",
        {},
        h("span", { class: "logo", "aria-hidden": "true" }),
        h("strong", {}, "tokenpace"),
        ` ${page.kind}`,
      ),
      control,
    ),
    stale &&
      page.live &&
      h(
        "p",
        { class: "stale", role: "alert" },
        `The ${page.kind === "serve" ? "gateway" : page.kind === "collect" ? "collector" : "watch"} is not answering. This is how things stood at ${moment(page.live.at)}.`,
      ),
  ];
}

function fit(): void {
  fitTables();
  paintCharts();
}

// Rebuilds the whole page, then restores focus, scroll positions and open sections.
function draw(): void {
  useTitles(page.titles);
  const context = contextOf(page, draw);
  const focused = document.activeElement?.id;
  const opened = [...document.querySelectorAll("details")].map(({ id, open }) => ({ id, open }));
  const scrolled = [...document.querySelectorAll(".scroll")].map(
    ({ id, scrollLeft, scrollTop }) => ({ id, scrollLeft, scrollTop }),
  );
  const { scrollX, scrollY } = window;
  const main = h(
    "main",
    { id: "page" },
    masthead(context),
    verdict(context),
    warnings(context),
    findings(context),
    page.kind !== "compare" &&
      page.kind !== "explain" &&
      context.all.some(({ view }) => view.traced)
      ? traces(context, (part) => figures(part, true))
      : figures(context, false),
    commands(context),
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
  document.title = `${page.headline.word} · tokenpace ${page.kind}`;
  fit();
  for (const { id, ...was } of [...opened, ...scrolled])
    Object.assign(document.getElementById(id) ?? {}, was);
  scrollTo(scrollX, scrollY);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

let drawnAt = Date.now();

async function poll(): Promise<void> {
  const wasStale = stale;
  const before = page.live?.at;
  // A redraw would close an open tooltip or menu and clear a selection, so it is put off for a while.
  const reading =
    document.querySelector(".tip:not([hidden]), select:focus") !== null ||
    getSelection()?.isCollapsed === false;
  if (!document.hidden && (!reading || Date.now() - drawnAt > 10 * pollMs)) {
    try {
      const reply = await fetch("data.json", { signal: AbortSignal.timeout(5 * pollMs) });
      stale = !reply.ok;
      if (reply.ok) page = (await reply.json()) as Page;
    } catch {
      stale = true;
    }
    if (stale !== wasStale || page.live?.at !== before) draw();
    drawnAt = Date.now();
  }
  setTimeout(() => void poll(), pollMs);
}

draw();
performance.mark("drawn");
addEventListener("resize", fit);
darkness.addEventListener("change", draw);
if (page.live && location.protocol.startsWith("http")) setTimeout(() => void poll(), pollMs);
