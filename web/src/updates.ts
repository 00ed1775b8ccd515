// Keeps a live page up to date, and loads what its address asks for.
import { parameter, queryWith } from "./address";
import type { Found } from "./console/data";
import type { Page } from "./data";

const pollMs = 2000;
const patienceMs = 15_000;
const longestPauseMs = 30_000;

export const current = {
  page: JSON.parse(document.getElementById("data")?.textContent ?? "") as Page,
  found: null as Found | null,
  state: "live" as "live" | "loading" | "paused" | "silent" | "refused",
};

// An address with a password in it cannot be fetched, so this leaves any out.
const ask = (path: string): Promise<Response> =>
  fetch(new URL(path, location.origin + location.pathname), {
    headers: { "X-Requested-With": "fetch" },
    signal: AbortSignal.timeout(patienceMs),
  });

const pageQuery = () => queryWith({ id: null }).replace(/\?$/, "");

async function fetchPage(query: string): Promise<Page | "silent" | "refused"> {
  try {
    const reply = await ask(`data.json${query}`);
    if (reply.status === 401 || reply.status === 403) return "refused";
    // The page itself says what is wrong with its address.
    return reply.ok || reply.status === 400 ? ((await reply.json()) as Page) : "silent";
  } catch {
    return "silent";
  }
}

async function fetchFound(id: string): Promise<Found> {
  try {
    const found = (await (await ask(`requests.json?id=${encodeURIComponent(id)}`)).json()) as Found;
    if (!("error" in found) || typeof found.error === "string") return found;
    return { error: "The gateway refused the search." };
  } catch {
    return { error: "The gateway did not answer the search." };
  }
}

/** `drawAll` rebuilds the page. `drawTop` changes only its headline and its state. */
export function keepUpToDate(drawAll: () => void, drawTop: () => void): void {
  let shownQuery = pageQuery();
  let drawnAt = Date.now();
  let editing = false;
  for (const type of ["pointerdown", "keydown", "change", "focusout", "submit"])
    addEventListener(type, ({ target }) => {
      editing =
        type.endsWith("down") &&
        target instanceof Element &&
        target.matches("select, input:not([type=checkbox])");
    });
  // A redraw would close an open tooltip or menu and clear a selection, so it is put off for a while.
  const reading = () =>
    (editing ||
      document.querySelector(".tip:not([hidden])") !== null ||
      getSelection()?.isCollapsed === false) &&
    Date.now() - drawnAt < longestPauseMs;

  const update = async () => {
    const query = pageQuery();
    const reply = await fetchPage(query);
    if (query !== pageQuery()) return;
    const was = current.state;
    if (typeof reply === "string") {
      current.state = reply;
      if (reply !== was) drawAll();
      return;
    }
    const changed = reply.live?.at !== current.page.live?.at;
    current.page = reply;
    current.state = query === shownQuery && reading() ? "paused" : "live";
    shownQuery = query;
    if (current.state === "paused") {
      drawTop();
    } else if (changed || was !== "live") {
      drawAll();
      drawnAt = Date.now();
    }
  };
  const search = async () => {
    const id = current.page.kind === "serve" ? parameter("id") : null;
    const found = id === null ? null : await fetchFound(id);
    if (id !== parameter("id") || found === current.found) return;
    current.found = found;
    drawAll();
    document.getElementById("found")?.scrollIntoView({ block: "nearest" });
  };
  const poll = async () => {
    if (!document.hidden) await update();
    setTimeout(() => void poll(), pollMs);
  };

  addEventListener("popstate", () => {
    void search();
    if (pageQuery() === shownQuery && current.state !== "loading") return;
    current.state = "loading";
    drawTop();
    void update();
  });
  void search();
  setTimeout(() => void poll(), pollMs);
}
