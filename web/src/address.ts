// A live page's address, which holds what the reader has selected.
import { type Child, h } from "./dom";

/** A null takes its parameter out. */
export type Changes = Record<string, string | null>;

export const parameter = (name: string): string | null =>
  new URLSearchParams(location.search).getAll(name).join(",") || null;

export function queryWith(changes: Changes): string {
  const parameters = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(changes)) {
    if (value) parameters.set(name, value);
    else parameters.delete(name);
  }
  return `?${parameters.toString().replaceAll("%3A", ":")}`;
}

/** Whoever listens for "popstate" then loads it, as after the Back button. */
export function go(changes: Changes): void {
  history.pushState(null, "", location.pathname + queryWith(changes).replace(/\?$/, ""));
  dispatchEvent(new PopStateEvent("popstate"));
}

export function link(changes: Changes, ...children: Child[]): HTMLElement {
  const anchor = h("a", { href: queryWith(changes) }, children);
  anchor.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
  });
  return anchor;
}

export const timeText = (time: number): string => `${new Date(time).toISOString().slice(0, 19)}Z`;
