"use strict";

// A reload should not announce the last change again.
const address = new URL(location.href);
if (address.searchParams.has("did")) {
  address.searchParams.delete("did");
  address.searchParams.delete("n");
  history.replaceState(null, "", address);
}

// follow keeps the overview current, while its tab is visible.
function follow(live) {
  const toggle = document.getElementById("follow");
  const stale = document.getElementById("stale");
  const interval = Number(live.dataset.refresh);
  let on = true;
  let pressing = false;
  let updated = new Date();

  toggle.hidden = false;
  toggle.addEventListener("click", () => {
    on = !on;
    toggle.setAttribute("aria-pressed", on);
  });
  // Replacing a button between press and release would lose the click.
  for (const type of ["pointerdown", "keydown"]) addEventListener(type, () => (pressing = true));
  for (const type of ["pointerup", "pointercancel", "keyup", "blur"]) addEventListener(type, () => (pressing = false));

  async function refresh() {
    const response = await fetch("?", { signal: AbortSignal.timeout(30000) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page.getElementById("live");
    if (!fresh) throw new Error(page.getElementById("problem")?.textContent ?? `HTTP ${response.status}`);
    if (!on || pressing || live.contains(getSelection().anchorNode) && !getSelection().isCollapsed) return;
    const focused = live.contains(document.activeElement) && document.activeElement.id;
    live.replaceChildren(...fresh.childNodes);
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
    updated = new Date();
  }

  async function tick() {
    if (on && !document.hidden) {
      let problem = "";
      try {
        await refresh();
      } catch (error) {
        problem = `Not updated since ${updated.toLocaleTimeString()}: ${error.message}`;
      }
      if (stale.textContent !== problem) stale.textContent = problem;
      document.body.classList.toggle("offline", problem !== "");
    }
    setTimeout(tick, interval);
  }
  setTimeout(tick, interval);
}

const live = document.getElementById("live");
if (live) follow(live);
