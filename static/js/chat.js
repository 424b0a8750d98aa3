// Enter sends, and the page follows a growing answer unless its reader has scrolled away.

const NEAR_THE_END = 120;
const page = document.documentElement;
const toTheEnd = () => scrollTo({ top: page.scrollHeight });
let following = false;

document.querySelector(".composer textarea")?.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    event.target.form.requestSubmit();
  }
});

const transcript = document.getElementById("transcript");
transcript?.addEventListener("htmx:beforeSwap", ({ target }) => {
  following = target === transcript && page.scrollHeight - scrollY - innerHeight < NEAR_THE_END;
});
transcript?.addEventListener("htmx:afterSwap", () => following && toTheEnd());
if (transcript) toTheEnd();
