// The keys of the review page. Each stands for the control that names it in aria-keyshortcuts.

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
  if (event.repeat) return;
  if (control.matches("button")) control.click();
  else control.focus();
});
