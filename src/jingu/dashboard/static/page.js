// Comforts only: every page works without this file.
const root = document.documentElement;
try {
  root.dataset.theme = localStorage.getItem("theme") ?? "";
} catch {
  // Storage is blocked, so the theme follows the system's.
}

// The second half of a double click may land on the next page, where another change has its button in that place.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form[method=post] button")) event.preventDefault();
});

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

// Cases that were still being checked fill in when they are done.
addEventListener("DOMContentLoaded", async () => {
  while (document.querySelector("#results [data-pending]")) {
    await new Promise((done) => setTimeout(done, 1000));
    const html = await (await fetch(location.href)).text();
    const results = new DOMParser().parseFromString(html, "text/html").getElementById("results");
    if (!results) return;
    document.getElementById("results").replaceWith(results);
  }
});

addEventListener("pageshow", () => {
  for (const form of document.forms) form.ariaBusy = null;
});
