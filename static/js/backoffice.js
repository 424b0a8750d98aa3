// Rows that can be added, names and filters as they are typed, and the browser's time zone as a default.

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-add-row]");
  if (!button) return;
  const rows = button.closest("[data-rows]");
  const total = rows.querySelector(`[name="${rows.dataset.rows}-TOTAL_FORMS"]`);
  button.insertAdjacentHTML("beforebegin", rows.querySelector("template").innerHTML.replaceAll("__prefix__", total.value++));
  const row = button.previousElementSibling;
  if (button.dataset.addRow) row.querySelector('[name$="-parent"]').value = button.dataset.addRow;
  row.querySelector("input:not([type=hidden]), select, textarea").focus();
});

// The map's link for a new outcome opens the list of outcomes with a new row.
if (new URLSearchParams(location.search).has("add") && !document.querySelector("[data-unsaved]")) {
  document.querySelector("[data-add-row]")?.click();
}

document.addEventListener("input", ({ target }) => {
  if (target.matches("[data-name]") && target.value.includes(" ")) {
    const caret = target.selectionStart;
    target.value = target.value.replaceAll(" ", "-");
    target.setSelectionRange(caret, caret);
  }
  if (target.matches("[data-filter]")) {
    const words = target.value.toLowerCase().split(" ");
    for (const row of document.querySelectorAll(target.dataset.filter)) {
      row.hidden = !words.every((word) => row.textContent.toLowerCase().includes(word));
    }
  }
});

// A refused form may be long, with its fault far down.
document.querySelector("[aria-invalid=true]")?.focus();

// Enter in a one-line field would press the first button, and publish by accident.
document.querySelector("form#editor")?.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("input")) event.preventDefault();
});

document.addEventListener("submit", ({ submitter }) => {
  if (submitter?.dataset.busy) submitter.textContent = submitter.dataset.busy;
});

const zone = document.querySelector("[data-local-zone]");
const local = Intl.DateTimeFormat().resolvedOptions().timeZone;
if (zone && [...zone.options].some(({ value }) => value === local)) zone.value = local;
