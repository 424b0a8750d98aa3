// Rows that can be added, a warning before unsaved edits are lost, and the browser's time zone as a default.

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-add-row]");
  if (!button) return;
  const rows = button.closest("[data-rows]");
  const total = rows.querySelector(`[name="${rows.dataset.rows}-TOTAL_FORMS"]`);
  button.insertAdjacentHTML("beforebegin", rows.querySelector("template").innerHTML.replaceAll("__prefix__", total.value++));
  button.previousElementSibling.querySelector("input, select, textarea").focus();
});

// A refused form may be long, with its fault far down.
document.querySelector("[aria-invalid=true]")?.focus();

const editor = document.querySelector("[data-warn-unsaved]");
editor?.addEventListener("input", () => editor.toggleAttribute("data-unsaved", true));
editor?.addEventListener("submit", () => editor.removeAttribute("data-unsaved"));
addEventListener("beforeunload", (event) => editor?.hasAttribute("data-unsaved") && event.preventDefault());

// Enter in a one-line field would press the first button, and publish by accident.
editor?.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("input")) event.preventDefault();
});

document.addEventListener("submit", ({ submitter }) => {
  if (submitter?.dataset.busy) submitter.textContent = submitter.dataset.busy;
});

const zone = document.querySelector("[data-local-zone]");
const local = Intl.DateTimeFormat().resolvedOptions().timeZone;
if (zone && [...zone.options].some(({ value }) => value === local)) zone.value = local;
