// Sends the upload form without leaving the page, so that the file stays chosen from the preview to the import.

const form = document.querySelector("form.upload");
let sending = false;

function tell(message, tone) {
  const notice = Object.assign(document.createElement("p"), { className: `notice ${tone}`, textContent: message });
  notice.setAttribute("role", tone === "bad" ? "alert" : "status");
  document.getElementById("verdict").replaceChildren(notice);
}

function whatNext(fields) {
  return fields.has("form_id") ? "The import may have gone through. Import again to see: it happens only once." : "Please try again.";
}

async function send(fields) {
  const response = await fetch(form.getAttribute("action"), { method: "POST", body: fields });
  if (response.redirected) return location.assign(response.url);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const preview = page.getElementById("preview");
  if (preview) return document.getElementById("preview").replaceWith(preview);
  const token = page.querySelector("[name=csrf_token]")?.value;
  if (token) form.elements.csrf_token.value = token;
  // An answer without a token is not one of our pages. A proxy may have given up on an import that still goes on.
  const otherwise = token
    ? "Nothing was imported, since this browser has signed in anew. Please try again."
    : `The answer was error ${response.status}. ${whatNext(fields)}`;
  tell(page.querySelector("[role=alert], .empty")?.textContent ?? otherwise, "bad");
}

async function submit(button) {
  const { file } = form.elements;
  const mostBytes = Number(file.dataset.mostBytes);
  if (sending || !file.files.length) return;
  if (file.files[0].size > mostBytes) return tell(`The file is larger than the limit of ${mostBytes.toLocaleString()} bytes.`, "bad");
  const fields = new FormData(form, button);
  tell(button?.name ? "Importing…" : "Reading the file…", "info");
  // Anything chosen meanwhile would be lost when the answer replaces the form.
  const controls = [...form.elements];
  const setSending = (value) => controls.forEach((control) => (control.disabled = sending = value));
  setSending(true);
  try {
    await send(fields);
  } catch {
    tell(`No answer came. ${whatNext(fields)} If the file has changed since you chose it, choose it again.`, "bad");
  } finally {
    setSending(false);
    document.getElementById("verdict").focus();
  }
}

form?.addEventListener("submit", (event) => {
  event.preventDefault();
  event.stopPropagation();
  submit(event.submitter);
});

let chosenName;
form?.elements.file.addEventListener("change", ({ target }) => {
  // What was said of one file's columns does not hold for another's.
  const name = target.files[0]?.name ?? chosenName;
  if (chosenName && name !== chosenName) {
    for (const control of form.querySelectorAll("[name=use], #preview details input, [name=input_column]")) control.value = "";
  }
  chosenName = name;
  submit();
});
