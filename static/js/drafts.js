// What was typed into a form is there again after a sign-in, or after another form of its page was sent.
// It stays in this tab, and only until the next page. A long form warns before it is left.

const { user, csrfToken } = document.body.dataset;
const TYPED = "textarea[name], input[name]:not([type=hidden], [type=password], [type=file], [type=checkbox], [type=radio], [data-private])";
const address = location.pathname + location.search;
const forms = () => [...document.querySelectorAll("form[method=post]")];
const nameOf = (form, field) => `${form.getAttribute("action") ?? ""} ${field.name}`;
const store = (draft) => sessionStorage.setItem("draft", JSON.stringify(draft));

const typedInto = (form) =>
  [...form.querySelectorAll(TYPED)]
    .filter((field) => field.value !== field.defaultValue)
    .map((field) => [nameOf(form, field), field.value]);

function keep(sent) {
  const editor = document.querySelector("form#editor");
  const unsent = sent && forms().filter((form) => form !== sent && form !== editor).flatMap(typedInto);
  const typed = forms().flatMap(typedInto);
  store({ user, address, path: location.pathname, typed, unsent, editor: editor && [...new FormData(editor)] });
}

// An editor has rows, and the version that it was opened on, so the server draws it again. It saves nothing.
function resume(entries) {
  const form = Object.assign(document.createElement("form"), { method: "post", hidden: true });
  const own = entries.filter(([name]) => !["csrfmiddlewaretoken", "form_key"].includes(name));
  for (const [name, value] of [...own, ["csrfmiddlewaretoken", csrfToken], ["resume", ""]]) {
    form.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
  }
  document.querySelector("[data-unsaved]")?.removeAttribute("data-unsaved");
  document.body.appendChild(form).submit();
}

function fillIn(typed) {
  for (const form of forms()) {
    for (const field of form.querySelectorAll(TYPED)) {
      if (!typed.has(nameOf(form, field))) continue;
      field.value = typed.get(nameOf(form, field));
      field.closest("details")?.toggleAttribute("open", true);
    }
  }
}

const draft = JSON.parse(sessionStorage.getItem("draft"));
const mustSignIn = !user && new URLSearchParams(location.search).has("next");
if (draft && (mustSignIn || document.querySelector("[data-form-expired]"))) {
  store({ ...draft, interrupted: true });
} else if (draft?.interrupted && draft.user === user && draft.address === address) {
  sessionStorage.removeItem("draft");
  if (draft.editor) resume(draft.editor);
  else fillIn(new Map(draft.typed));
} else if (!draft?.interrupted || (user && user !== draft.user)) {
  sessionStorage.removeItem("draft");
  if (draft?.unsent && draft.user === user && draft.path === location.pathname) fillIn(new Map(draft.unsent));
}

for (const type of ["input", "submit"]) {
  document.addEventListener(type, ({ target }) => user && target.closest("form[method=post]") && keep(type === "submit" && target));
}

const long = document.querySelector("[data-warn-unsaved]");
long?.addEventListener("input", ({ target }) => target.closest("#tool-test") || long.toggleAttribute("data-unsaved", true));
long?.addEventListener("submit", ({ submitter }) => submitter?.formTarget || long.removeAttribute("data-unsaved"));
addEventListener("beforeunload", (event) => long?.hasAttribute("data-unsaved") && event.preventDefault());
