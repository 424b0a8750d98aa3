// The trace page. The server draws every row; this keeps the reader's place in the address and asks for what is missing.

const SEARCH_DELAY = 250;
const PANE_DELAY = 60; // so that a held key does not load every span that it passes
const SPARE_ROWS = 10;
const MAX_FOLDS = 150; // they are in the address

const byId = (id) => document.getElementById(id);
const [explorer, region, tree, pane, tools] = ["explorer", "waterfall", "tree", "pane", "tree-tools"].map(byId);
const base = explorer.dataset.base;
const rows = () => [...tree.querySelectorAll(".span")];
const idOf = (row) => row.id.replace("span-", "");
const levelOf = (row) => Number(row.getAttribute("aria-level"));
const rowHeight = () => parseFloat(getComputedStyle(tree).getPropertyValue("--row"));
const selectedRow = () => byId(`span-${selected}`);

let selected = tree.dataset.selected;
let fold = tree.dataset.fold;
let zoom = new URLSearchParams(location.search).get("zoom") ?? "";
let pendingMove = null; // what the next request does: "reveal" the selected span, or move to another
let requestedMove = null;

function address(extra = {}) {
  const view = { q: tools.elements.q.value.trim(), failed: tools.elements.failed.checked ? "on" : "", fold, zoom };
  const query = new URLSearchParams(Object.entries({ ...view, ...extra }).filter(([, value]) => value !== ""));
  return `${base}${selected ? `spans/${selected}/` : ""}${query.size ? `?${query}` : ""}`;
}

const remember = () => history.replaceState(null, "", address());

// Rows

function wantedOffset() {
  const middle = (tree.scrollTop + tree.clientHeight / 2) / rowHeight();
  const [offset, count, total] = [Number(tree.dataset.offset), rows().length, Number(tree.dataset.total)];
  const reach = tree.clientHeight / rowHeight() / 2 + SPARE_ROWS;
  const covered = offset <= Math.max(0, middle - reach) && offset + count >= Math.min(total, middle + reach);
  return covered ? offset : Math.max(0, Math.round(middle - tree.dataset.window / 2));
}

let inFlight = false;
let outdated = false;

function redraw(move = null) {
  pendingMove = move ?? pendingMove;
  outdated = true;
  if (!inFlight) htmx.ajax("GET", base, { source: region, target: region, swap: "morph" });
}

const fillWindow = () => wantedOffset() !== Number(tree.dataset.offset) && redraw();

// Polls and redraws are the same request, which always describes the page as it is now.
region.addEventListener("htmx:configRequest", ({ detail }) => {
  const place = { reveal: {}, null: { row: wantedOffset() } }[pendingMove] ?? { move: pendingMove };
  detail.path = address(place);
  detail.headers["X-Live-Region"] = region.id;
});

region.addEventListener("htmx:beforeSend", ({ detail }) => {
  [requestedMove, pendingMove, inFlight, outdated] = [pendingMove, null, true, false];
  detail.xhr.addEventListener("loadend", () => {
    inFlight = false;
    if (detail.xhr.status >= 200 && detail.xhr.status < 300) setTimeout(afterDrawing, 0, requestedMove);
  });
});

function afterDrawing(move) {
  if (move && !outdated) fold = tree.dataset.fold;
  if (move && move !== "reveal") select(tree.dataset.selected);
  if (move) scrollToSelected("center");
  if (move && !selectedRow()) tree.scrollTop = 0;
  outdated ? redraw() : fillWindow();
}

region.addEventListener("htmx:afterSwap", markSelected);
tree.addEventListener("scroll", fillWindow, { passive: true });

// Selection

function markSelected() {
  for (const row of rows()) row.setAttribute("aria-selected", row === selectedRow());
  if (selectedRow()) tree.setAttribute("aria-activedescendant", selectedRow().id);
  else tree.removeAttribute("aria-activedescendant");
}

function scrollToSelected(alignment) {
  if (!selectedRow()) return;
  const top = selectedRow().offsetTop;
  const lowest = top + rowHeight() - tree.clientHeight;
  if (tree.scrollTop <= top && tree.scrollTop >= lowest) return;
  tree.scrollTop = alignment === "center" ? (top + lowest) / 2 : Math.min(top, Math.max(lowest, tree.scrollTop));
}

let paneTimer;

function select(spanId) {
  if (!spanId) return;
  const changed = spanId !== selected;
  selected = spanId;
  markSelected();
  remember();
  if (!changed) return;
  pane.setAttribute("aria-busy", "true");
  clearTimeout(paneTimer);
  paneTimer = setTimeout(() => htmx.ajax("GET", paneAddress(), { source: pane, target: pane }), PANE_DELAY);
}

// On a narrow screen, the pane lies below the waterfall.
const showPane = () => pane.offsetLeft <= tree.offsetLeft && pane.scrollIntoView({ block: "start" });
const paneAddress = () => `${base}spans/${selected}/pane/`;

pane.addEventListener("htmx:afterRequest", ({ target }) => target === pane && pane.removeAttribute("aria-busy"));
pane.addEventListener("htmx:afterSwap", ({ target }) => target === pane && (pane.scrollTop = 0));

function selectRow(row) {
  if (!selectedRow()) return redraw("reveal");
  if (row) select(idOf(row));
  scrollToSelected("nearest");
}

function step(by) {
  const isFiltered = tools.elements.failed.checked || tools.elements.q.value.trim();
  if (isFiltered && !selectedRow()) return redraw(by > 0 ? "next" : "previous"); // the filter may hide it
  const all = rows();
  selectRow(all[Math.min(all.length - 1, Math.max(0, all.indexOf(selectedRow()) + by))]);
}

// Folding and zooming

function setFold(names) {
  fold = names.join(",");
  tools.querySelector("[data-do=fold-all]").textContent = names.includes("all") ? "Unfold all" : "Fold all";
  remember();
  redraw();
}

function toggle(row) {
  const names = new Set(fold.split(",").filter(Boolean));
  if (!names.delete(idOf(row))) names.add(idOf(row));
  if (names.size > MAX_FOLDS) names.delete([...names][1]); // the first may be "all"
  row.setAttribute("aria-expanded", row.getAttribute("aria-expanded") === "false");
  setFold([...names]);
}

function setZoom(spanId) {
  zoom = spanId;
  remember();
  redraw();
}

const parentOf = (row) => rows().slice(0, rows().indexOf(row)).findLast((each) => levelOf(each) < levelOf(row));
const isExpanded = (state) => selectedRow()?.getAttribute("aria-expanded") === state;

const COMMANDS = {
  down: () => step(1),
  up: () => step(-1),
  "page-down": () => step(SPARE_ROWS),
  "page-up": () => step(-SPARE_ROWS),
  out: () => (isExpanded("true") ? toggle(selectedRow()) : selectRow(selectedRow() && parentOf(selectedRow()))),
  in: () => (isExpanded("false") ? toggle(selectedRow()) : isExpanded("true") && step(1)),
  first: () => redraw("first"),
  last: () => redraw("last"),
  next: () => redraw("next"),
  previous: () => redraw("previous"),
  zoom: () => setZoom(zoom === selected ? "" : selected),
  "zoom-out": () => setZoom(""),
  "fold-all": () => setFold(fold.split(",").includes("all") ? [] : ["all"]),
  search: () => tools.elements.q.select(),
  pane: () => pane.focus(),
};
const LETTERS = { j: "down", k: "up", h: "out", l: "in", e: "next", E: "previous", z: "zoom", "/": "search" };
// Elsewhere on the page, these keys keep their usual meaning.
const IN_TREE = { ArrowDown: "down", ArrowUp: "up", ArrowLeft: "out", ArrowRight: "in", Enter: "pane" };
Object.assign(IN_TREE, { Home: "first", End: "last", PageDown: "page-down", PageUp: "page-up" });

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || target.closest("dialog")) return;
  if (key === "Escape" && explorer.contains(target) && !target.closest(".menu")) return tree.focus();
  if (target.matches("input:not([type=checkbox]), textarea, select")) return;
  const onControl = key !== "Enter" && target.closest(".tree-side") && !target.closest(".menu");
  const command = LETTERS[key] ?? (target === tree || target === document.body || onControl ? IN_TREE[key] : null);
  if (!command) return;
  event.preventDefault();
  if (onControl) tree.focus({ preventScroll: true });
  COMMANDS[command]();
});

// Any link to a span of this trace selects it in place.
document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-do]");
  if (button) return COMMANDS[button.dataset.do]();
  const link = event.target.closest("a[href]");
  const spanId = link?.getAttribute("href").match(/\/spans\/(\w+)\/$/)?.[1];
  if (!spanId || !link.getAttribute("href").startsWith(base) || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  tree.focus({ preventScroll: true });
  if (event.target.matches("[aria-expanded] .span-fold")) return toggle(link);
  select(spanId);
  selectedRow() ? scrollToSelected("center") : redraw("reveal");
  showPane();
});

let searchTimer;

tools.addEventListener("input", ({ target }) => {
  clearTimeout(searchTimer);
  remember();
  searchTimer = setTimeout(redraw, target.type === "search" ? SEARCH_DELAY : 0, "reveal");
});

tools.addEventListener("submit", (event) => {
  event.preventDefault();
  clearTimeout(searchTimer);
  redraw("next");
});

markSelected();
scrollToSelected("center");
fillWindow();
if (location.pathname.includes("/spans/")) showPane();
