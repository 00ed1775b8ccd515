import type { Live, Page } from "../data";
import { badge, type Child, h, section } from "../dom";
import { moment, ms, or } from "../format";

function station({ target, alert, last }: Live["stations"][number]): Child {
  const state = {
    nothing: badge("plain", "no alert"),
    shift: badge("unsure", "slower"),
    budget: badge("bad", "broken"),
  }[alert];
  const figure = !last
    ? "waiting"
    : last.status === "ok"
      ? or(last.wait_ms, ms)
      : h("span", { class: "bad-text" }, last.status.replace("_", " "));
  return h(
    "div",
    { class: "tile" },
    h("dt", {}, target, " ", state),
    h("dd", {}, h("strong", {}, figure), last && h("small", {}, moment(last.at))),
  );
}

export function live({ stations, alerts }: Live, kind: Page["kind"]): Child {
  if (stations.length + alerts.length === 0) return null;
  const entry = ({ at, status, message }: Live["alerts"][number]) =>
    h(
      "li",
      {},
      h("time", { datetime: at }, moment(at)),
      badge(status === "firing" ? "bad" : "good", status === "firing" ? "alert" : "resolved"),
      h("span", {}, message),
    );
  const list = (some: Live["alerts"]) => h("ul", { class: "alerts" }, some.map(entry));
  const newest = [...alerts].reverse();
  return section(
    "now",
    "Now",
    kind === "collect"
      ? "The latest task of each kind, and how long its user waited."
      : "Each target's last probe, and its wait for a first output.",
    null,
    h("dl", { class: "tiles" }, stations.map(station)),
    alerts.length > 0 && [h("h3", {}, "Alerts"), list(newest.slice(0, 4))],
    alerts.length > 4 &&
      h(
        "details",
        { id: "older-alerts" },
        h("summary", { id: "older-alerts-summary" }, "Earlier ones"),
        list(newest.slice(4)),
      ),
  );
}
