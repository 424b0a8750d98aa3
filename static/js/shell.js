// Menus, toasts, confirmations, copy buttons and Ctrl-K.
// Pages ask for them with data-confirm="Sure?", data-copy="text" (empty for the page's address) and data-submit-on-change.

const TOAST_MILLISECONDS = 8000;
const openMenus = () => document.querySelectorAll("details.menu[open]");

document.addEventListener("click", ({ target }) => {
  for (const menu of openMenus()) menu.open = menu.contains(target);
  target.closest("[data-dismiss]")?.closest(".toast").remove();
  if (target.closest("[data-jump]")) openJump();
  if (target.closest("[data-copy]")) copy(target.closest("[data-copy]"));
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    for (const menu of openMenus()) {
      menu.open = false;
      menu.querySelector("summary").focus();
    }
  } else if (event.key?.toLowerCase() === "k" && (event.ctrlKey || event.metaKey) && jump) {
    event.preventDefault();
    jump.open ? jump.close() : openJump();
  }
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// A choice made with the pointer applies at once. Each key changes a list or a date too, so keys wait for Enter.
let byKeyboard = false;
const filterFormOf = (field) => field.closest("form[data-submit-on-change]");

document.addEventListener("pointerdown", () => (byKeyboard = false));

document.addEventListener("keydown", (event) => {
  byKeyboard = true;
  if (event.key === "Enter" && event.target.matches("select") && filterFormOf(event.target)) {
    event.preventDefault();
    event.target.form.requestSubmit();
  }
});

document.addEventListener("change", ({ target }) => {
  if (!byKeyboard && target.type !== "search") filterFormOf(target)?.requestSubmit();
});

// Not scrollIntoView, after which Tab would begin there and pass the skip link.
const here = document.querySelector(".nav-pages [aria-current]");
const pages = here?.closest(".nav-pages");
if (here) pages.scrollTop = here.offsetTop + 2 * here.offsetHeight - pages.clientHeight;

// Not from under the pointer: a press meant for Dismiss would reach the button beneath.
const expire = (toast) => setTimeout(() => (toast.matches(":hover") ? expire(toast) : toast.remove()), TOAST_MILLISECONDS);
document.querySelectorAll(".toast.good").forEach(expire);

async function copy(button) {
  const text = button.dataset.copy || location.href;
  if (!navigator.clipboard) return prompt("Copy this:", text); // browsers offer no clipboard over plain HTTP
  await navigator.clipboard.writeText(text);
  button.toggleAttribute("data-copied", true);
  setTimeout(() => button.removeAttribute("data-copied"), 1500);
}

const jump = document.getElementById("jump");
const query = jump?.querySelector("input");
const places = () => [...jump.querySelectorAll("a[role=option]")];
const chosen = () => jump.querySelector("[aria-selected=true]");
let stale = false; // the list is still that of what was typed before
let goWhenFresh = false;

function openJump() {
  jump.showModal();
  query.select();
  stale = true;
  goWhenFresh = false;
  htmx.trigger(query, "opened");
}

function choose(place) {
  for (const each of places()) each.setAttribute("aria-selected", each === place);
  query.setAttribute("aria-activedescendant", place?.id ?? "");
  place?.scrollIntoView({ block: "nearest" });
}

jump?.addEventListener("click", ({ target }) => target === jump && jump.close());

jump?.addEventListener("input", () => {
  stale = true;
  goWhenFresh = false;
});

jump?.addEventListener("htmx:afterSwap", ({ detail }) => {
  stale = detail.requestConfig.parameters.q !== query.value;
  choose(places()[0]);
  if (goWhenFresh && !stale) chosen()?.click();
});

query?.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    event.preventDefault();
    choose(places().at((places().indexOf(chosen()) + step) % places().length));
  } else if (event.key === "Enter") {
    goWhenFresh = stale;
    if (!stale) chosen()?.click();
  }
});
