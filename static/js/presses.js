// A press does what its person saw: nothing moves or changes under the pointer, and one double click is one press.

const BUTTONS = "button, .button";
const REACTION_MILLISECONDS = 700; // for so long, a person may still be acting on what was there before
const held = new Set();
let pointer = null;
let replaced = [];

const isShown = (button) => button.isConnected && button.checkVisibility({ visibilityProperty: true });
const formKeys = () => document.querySelectorAll("[name=form_key]");

// What a press would do.
function effectOf(button) {
  const hidden = button.form?.querySelectorAll("[type=hidden]:not([name=form_key], [name=csrfmiddlewaretoken])") ?? [];
  const address = button.getAttribute("formaction") ?? button.form?.getAttribute("action") ?? button.href;
  return JSON.stringify([address, button.name, button.value, [...hidden].map(({ value }) => value)]);
}

// The refresh is tried on a copy, which is gone again before anything is painted.
function wouldDisturb(region, html, button, { byMoving }) {
  const copy = region.cloneNode(true);
  const twin = copy.querySelectorAll(BUTTONS)[[...region.querySelectorAll(BUTTONS)].indexOf(button)];
  const place = () => {
    const [inner, outer] = [twin, copy].map((element) => element.getBoundingClientRect());
    return [inner.left - outer.left, inner.top - outer.top];
  };
  region.after(copy);
  try {
    const [left, top] = place();
    const fresh = new DOMParser().parseFromString(html, "text/html").body.firstElementChild;
    Idiomorph.morph(copy, fresh.innerHTML, { morphStyle: "innerHTML", restoreFocus: false });
    if (!isShown(twin)) return byMoving;
    const [newLeft, newTop] = place();
    return effectOf(twin) !== effectOf(button) || (byMoving && Math.hypot(newLeft - left, newTop - top) > 4);
  } finally {
    copy.remove();
  }
}

const pointedAt = () => pointer && document.elementFromPoint(...pointer)?.closest(BUTTONS);

function setHeld(region, isHeld) {
  isHeld ? held.add(region) : held.delete(region);
  document.getElementById("updates-held").hidden = !held.size;
}

document.addEventListener("htmx:beforeSwap", ({ target: region, detail }) => {
  if (!region.matches("[data-live]")) return;
  const disturbs = (button, byMoving) =>
    region.contains(button) && wouldDisturb(region, detail.serverResponse, button, { byMoving });
  const focused = document.querySelector(`:is(${BUTTONS}):focus-visible`);
  setHeld(region, detail.shouldSwap && (disturbs(pointedAt(), true) || disturbs(focused, false)));
  if (held.has(region)) detail.shouldSwap = false;
  if (detail.shouldSwap) rememberButtons();
});

function release() {
  for (const region of held) {
    setHeld(region, false);
    htmx.trigger(region, "refresh");
  }
}

document.addEventListener("pointermove", ({ clientX, clientY, pointerType }) => {
  const before = held.size && pointedAt();
  pointer = pointerType === "touch" ? null : [clientX, clientY];
  if (before && before !== pointedAt()) release();
});
document.documentElement.addEventListener("pointerleave", () => (pointer = null));
document.addEventListener("focusout", release);

// A finger gives no warning, and a pointer may arrive just after a refresh.
const isRecent = ({ at }) => performance.now() - at < REACTION_MILLISECONDS;

function rememberButtons() {
  const at = performance.now();
  const buttons = [...document.querySelectorAll("form[method=post] button")].filter(isShown);
  const now = buttons.map((button) => ({ at, scrollY, box: button.getBoundingClientRect(), effect: effectOf(button) }));
  replaced = [...replaced.filter(isRecent), ...now];
}

function wasAnother(button, { clientX: x, clientY: y }) {
  const covers = ({ box }) => box.left <= x && x <= box.right && box.top <= y && y <= box.bottom;
  const isOther = (old) => old.scrollY === scrollY && covers(old) && old.effect !== effectOf(button);
  return replaced.filter(isRecent).some(isOther);
}

let lastPressed = null;
document.addEventListener("click", (event) => {
  const button = event.target.closest("form[method=post] button:not([type=button])");
  if (!button || !event.detail) return;
  if (event.detail > 1 && effectOf(button) !== lastPressed) return event.preventDefault();
  if (wasAnother(button, event)) {
    event.preventDefault();
    const text = "The page changed just as you pressed, so nothing was done. Look again, then press.";
    return document.dispatchEvent(new CustomEvent("fleetdash:error", { detail: text }));
  }
  lastPressed = effectOf(button);
});

// A button that leads back to its page leaves that page where it was.
document.addEventListener("submit", ({ target }) => {
  if (target.closest(".live")) sessionStorage.scrolled = JSON.stringify([location.pathname, scrollY]);
});
const [path, top] = JSON.parse(sessionStorage.scrolled ?? "[]");
sessionStorage.removeItem("scrolled");
if (path === location.pathname) scrollTo({ top, behavior: "instant" });

// Whoever comes back to a page and presses again means it, so its forms count as new ones.
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted && performance.getEntriesByType("navigation")[0]?.type !== "back_forward") return;
  for (const key of formKeys()) key.value = crypto.getRandomValues(new Uint32Array(4)).join("_");
});
