// The keys of the review page. Each stands for the control that names it in aria-keyshortcuts.

let sending = false;

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target.matches("input, textarea")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  // On a keyboard without Latin letters, a key counts by its place.
  const key = /^[ -~]$/.test(event.key) ? event.key.toUpperCase() : event.code.replace("Key", "");
  const control = [...document.querySelectorAll("[aria-keyshortcuts]")].find((each) => each.getAttribute("aria-keyshortcuts") === key);
  if (!control) return;
  event.preventDefault();
  // A key that is held down must not label results that nobody has read.
  if (event.repeat || sending) return;
  if (control.matches("button")) send(control);
  else control.focus();
});

// The next result can appear between the two clicks of a double click, with its button in the same place.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("[name=verdict]")) event.preventDefault();
});

// Replacing the page's content is several times quicker than loading a page.
async function send(button) {
  sending = true;
  const body = new URLSearchParams(new FormData(button.form, button));
  const response = await fetch(button.form.action, { method: "POST", body }).catch(() => null);
  const html = response?.ok ? await response.text().catch(() => "") : "";
  const next = new DOMParser().parseFromString(html, "text/html").querySelector("main:has(.review)");
  sending = false;
  // Sent again in the usual way, the form shows what went wrong. It takes effect once.
  if (!next) return button.click();
  document.querySelector("main").replaceWith(next);
  history.replaceState(null, "", response.url);
  scrollTo(0, 0);
  next.querySelector("#case")?.focus();
}
