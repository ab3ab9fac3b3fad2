// Conveniences only: every page works without this script.

const localTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
for (const time of document.querySelectorAll("time")) {
  time.title = time.textContent;
  time.textContent = localTime.format(new Date(time.dateTime));
}

document.addEventListener("click", async ({ target }) => {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(target);
  if (target.matches("[data-copy]")) {
    await navigator.clipboard.writeText(target.previousElementSibling.textContent);
    target.textContent = "Copied";
    setTimeout(() => (target.textContent = "Copy"), 1500);
  }
});

document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape") document.querySelector(".menu[open]")?.removeAttribute("open");
});

// A second click would cancel the first one's response. The server carries a form out once either way.
let sentAt = -Infinity;
addEventListener("pageshow", () => (sentAt = -Infinity));
document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  const repeated = event.target.method === "post" && event.timeStamp - sentAt < 1000;
  if (repeated || (question && !confirm(question))) event.preventDefault();
  else sentAt = event.timeStamp;
});

// On a loopback address, a tab needs the session's key in its address. Local storage hands the key to a new tab,
// and unlike a cookie it is never shown to another port.
const { tabKey } = document.body.dataset;
if (tabKey) localStorage.setItem("tabKey", tabKey);
const storedKey = "locked" in document.body.dataset && localStorage.getItem("tabKey");
if (storedKey) {
  const unlocked = location.pathname.replace(/^\/console(\/~[^/]*)?/, `/console/~${storedKey}`);
  if (unlocked !== location.pathname) location.replace(unlocked + location.search + location.hash);
}
