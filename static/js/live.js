// The browser's half of {% live %}, and what every HTMX request shares.

const REST = 3; // a region rests so many times as long as its last answer took, so open tabs cannot swamp a slow server
const restsUntil = new WeakMap();

const isLive = (element) => element.hasAttribute("data-live");
const showConnection = (up) => (document.getElementById("connection-lost").hidden = up);

// A refresh leaves alone what the reader opened, typed or chose, and what was loaded on demand.
const AS_SERVED = { value: "defaultValue", checked: "defaultChecked", selected: "defaultSelected" };
const isEdited = (element, name) => AS_SERVED[name] in element && element[name] !== element[AS_SERVED[name]];
Object.assign(Idiomorph.defaults.callbacks, {
  beforeNodeMorphed(node) {
    if (!(node instanceof Element)) return true;
    if (node.hasAttribute("data-keep")) return false;
    // To match the space after a new row, idiomorph would move the old rows, and they would forget their scroll.
    for (const { nextSibling } of node.querySelectorAll(":scope > [id]")) {
      if (nextSibling instanceof Text && !nextSibling.data.trim()) nextSibling.remove();
    }
  },
  beforeAttributeUpdated: (name, element) => name !== "open" && name !== "data-copied" && !isEdited(element, name),
});

document.addEventListener("htmx:configRequest", (event) => {
  const { elt, headers, verb } = event.detail;
  if (verb !== "get") headers["X-CSRFToken"] = document.body.dataset.csrfToken;
  if (!isLive(elt)) return;
  if (document.hidden || performance.now() < (restsUntil.get(elt) ?? 0)) return event.preventDefault();
  const asked = performance.now();
  const rest = () => restsUntil.set(elt, performance.now() + Math.min(30_000, (performance.now() - asked) * REST));
  elt.addEventListener("htmx:beforeOnLoad", rest, { once: true });
  headers["X-Live-Region"] = elt.id;
  headers["X-Live-Version"] = elt.dataset.version;
});

document.addEventListener("visibilitychange", () => {
  for (const region of document.querySelectorAll("[data-live]")) htmx.trigger(region, "refresh");
});

document.addEventListener("htmx:afterOnLoad", ({ detail }) => {
  if (detail.xhr.status < 400) showConnection(true);
  const version = detail.xhr.getResponseHeader("X-Live-Version");
  if (version) detail.elt.dataset.version = version;
});

document.addEventListener("fleetdash:counts", ({ detail }) => {
  for (const badge of document.querySelectorAll("[data-count]")) {
    const count = detail[badge.dataset.count];
    if (count !== undefined) Object.assign(badge, { textContent: count || "", hidden: !count });
  }
});

for (const failure of ["htmx:sendError", "htmx:timeout"]) {
  document.addEventListener(failure, ({ detail }) => {
    if (isLive(detail.elt)) showConnection(false);
    else showError("fleetdash could not be reached. Try again.");
  });
}

document.addEventListener("htmx:responseError", ({ detail: { elt, xhr } }) => {
  if (isLive(elt)) return xhr.status >= 500 ? showConnection(false) : location.reload();
  const explained = xhr.getResponseHeader("Content-Type")?.startsWith("text/plain");
  showError(explained ? xhr.responseText : `That did not work (error ${xhr.status}). Reload the page and try again.`);
});

document.addEventListener("fleetdash:error", ({ detail }) => showError(detail));

function showError(text) {
  const toast = document.getElementById("error-toast").content.cloneNode(true);
  toast.querySelector("span").textContent = text;
  document.getElementById("toasts").append(toast);
}
