// Keeps the reader's place while the page is rebuilt.

/** Returns a function that restores focus, typed text, scroll positions and open sections. */
export function rememberPlace(): () => void {
  const focused = document.activeElement;
  const typed = focused instanceof HTMLInputElement && focused.type === "search" ? focused : null;
  const opened = [...document.querySelectorAll("details")].map(({ id, open }) => ({ id, open }));
  const scrolled = [...document.querySelectorAll(".scroll")].map(
    ({ id, scrollLeft, scrollTop }) => ({ id, scrollLeft, scrollTop }),
  );
  const { scrollX, scrollY } = window;
  // What comes or goes above the sections in view must not move them.
  const inView = [...document.querySelectorAll("main > .card")]
    .map((each) => ({ id: each.id, box: each.getBoundingClientRect() }))
    .filter(({ box }) => scrollY > 0 && box.bottom > 0);
  return () => {
    for (const { id, ...was } of [...opened, ...scrolled])
      Object.assign(document.getElementById(id) ?? {}, was);
    scrollTo(scrollX, scrollY);
    const anchor = inView.find(({ id }) => document.getElementById(id));
    if (anchor) {
      const top = document.getElementById(anchor.id)?.getBoundingClientRect().top ?? anchor.box.top;
      scrollBy(0, top - anchor.box.top);
    }
    const again = focused?.id ? document.getElementById(focused.id) : null;
    again?.focus({ preventScroll: true });
    if (typed && again instanceof HTMLInputElement && typed.value !== typed.defaultValue) {
      again.value = typed.value;
      again.setSelectionRange(typed.selectionStart, typed.selectionEnd);
    }
  };
}
