// Comforts only: every page works without this file.
const root = document.documentElement;
try {
  root.dataset.theme = localStorage.getItem("theme") ?? "";
} catch {
  // Storage is blocked, so the theme follows the system's.
}

addEventListener("click", ({ target }) => {
  for (const open of document.querySelectorAll("details.pop[open]")) {
    if (!open.contains(target)) open.open = false;
  }
  if (target.matches("[data-theme-switch]")) {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const wanted = (root.dataset.theme || system) === "dark" ? "light" : "dark";
    root.dataset.theme = wanted === system ? "" : wanted;
    localStorage.setItem("theme", root.dataset.theme);
  }
});

addEventListener("keydown", ({ key, target, ctrlKey, metaKey }) => {
  const open = document.querySelector("details.pop[open]");
  if (key === "Escape" && open) {
    open.open = false;
    open.querySelector("summary").focus();
  }
  if (key === "Enter" && (ctrlKey || metaKey)) target.form?.requestSubmit();
});

// A second press would run a skill twice, or send a report twice.
addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (event.target.ariaBusy) event.preventDefault();
  event.target.ariaBusy = "true";
});

addEventListener("pageshow", () => {
  for (const form of document.forms) form.ariaBusy = null;
  for (const menu of document.querySelectorAll(".tabs")) {
    const current = menu.querySelector("[aria-current]");
    if (current) menu.scrollLeft = current.offsetLeft - menu.clientWidth / 2;
  }
});
