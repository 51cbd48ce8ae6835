// The editor page: CodeMirror in place of each text box, a draft kept in the browser, and posts that stay on the page.
// The form works without this file.
const form = document.querySelector("form.draft");
const stamp = new URL(import.meta.url).search;
const byId = (id) => document.getElementById(id);

// Each tab keeps its draft under a key of its own, so that two tabs never write over each other.
const prefix = `draft ${location.pathname} ${new URLSearchParams(location.search).get("kind") ?? "code"} `;
const key = prefix + Date.now() + Math.random();
let unsaved = false;

function save() {
  const fields = [...new FormData(form)].filter(([name, value]) => name[0] !== "_" && name !== "new_path" && typeof value === "string");
  try {
    localStorage.setItem(key, JSON.stringify(fields));
    sessionStorage.setItem(prefix, key);
    unsaved = false;
  } catch {
    unsaved = true;
  }
  byId("saved").textContent = unsaved ? "This browser cannot keep the draft, so leave the tab open." : "Draft kept in this browser.";
  byId("discard").hidden = false;
}

/** Returns the key of this tab's earlier draft, or else of the newest that any tab left. */
function earlierKey(ownOnly) {
  try {
    const keys = Object.keys(localStorage).filter((other) => other.startsWith(prefix));
    return keys.find((other) => other === sessionStorage.getItem(prefix)) ?? (ownOnly ? undefined : keys.sort().pop());
  } catch {
    return undefined;
  }
}

function leave(address) {
  if (earlierKey(true)) localStorage.removeItem(key);
  unsaved = false;
  form.inert = true;
  location.assign(address);
}

function complain(text) {
  const message = Object.assign(document.createElement("p"), { className: "message bad", role: "alert", textContent: text });
  byId("outcome").replaceChildren(message);
}

async function post(body) {
  const response = await fetch(form.action, { method: "POST", body, headers: { "X-Requested-With": "fetch" } });
  return [response, new DOMParser().parseFromString(await response.text(), "text/html")];
}

async function restore() {
  const posted = form.classList.contains("posted");
  const earlier = earlierKey(posted);
  if (earlier) {
    // The server draws the form, since a draft may have files that the live version lacks.
    const body = new FormData();
    for (const [name, value] of JSON.parse(localStorage.getItem(earlier))) body.append(name, value);
    for (const name of ["_csrf", "_action", "_target"]) body.append(name, form.elements[name].value);
    body.append("do", "keep");
    form.inert = true;
    const drawn = await post(body).then(([, page]) => page.querySelector("form.draft.posted"), () => null);
    form.inert = false;
    if (!drawn) return complain("An unpublished draft is kept, and could not be opened just now. Reload to try again.");
    form.replaceChildren(...drawn.childNodes);
    localStorage.removeItem(earlier);
  }
  if (earlier || posted) save();
  if (earlier && !unsaved) byId("saved").textContent = "This is your unpublished draft.";
}

async function showProgress() {
  const name = form.elements._target.value || form.elements.name.value.trim();
  while (form.ariaBusy && name) {
    await new Promise((done) => setTimeout(done, 500));
    const address = `/skills/${encodeURIComponent(name)}/installing`;
    const lines = await fetch(address, { redirect: "manual" }).then((answer) => (answer.ok ? answer.text() : ""), () => "");
    if (form.ariaBusy && lines) Object.assign(byId("progress"), { textContent: lines, hidden: false });
  }
}

/** Takes the outcome and any added files from the server's page. What is being typed is left alone. */
function take(page) {
  const drawn = page.querySelector("form.draft");
  if (!drawn) return complain(page.querySelector("[role=alert]")?.textContent ?? "Jingu's answer could not be read.");
  form.elements._csrf.value = drawn.elements._csrf.value;
  for (const file of drawn.matches(".posted") ? drawn.querySelectorAll("[data-path]") : []) {
    const mine = [...byId("files").children].find((other) => other.dataset.path === file.dataset.path);
    if (mine?.querySelector("input").value === file.querySelector("input").value) continue;
    if (mine) mine.replaceWith(file);
    else byId("files").append(file);
    form.elements.new_path.value = "";
    file.scrollIntoView({ block: "nearest" });
    save();
  }
  if (form.elements.uploads) form.elements.uploads.value = "";
  byId("outcome").replaceChildren(...page.getElementById("outcome").childNodes);
  enhance();
}

async function send(button) {
  const body = new FormData(form, button);
  form.ariaBusy = "true";
  document.querySelector("main > [role=status]")?.remove();
  showProgress();
  try {
    const [response, page] = await post(body);
    if (response.status === 204) {
      // What was typed while the publish ran is not in it, and stays a draft.
      const edited = [...new FormData(form)].some(([name, value]) => typeof value === "string" && value !== body.get(name));
      return edited ? location.assign(response.headers.get("Location")) : leave(response.headers.get("Location"));
    }
    // The login has lapsed. Posted as a page, the form travels through the login and comes back.
    if (response.status === 401) {
      unsaved = false;
      return form.submit();
    }
    take(page);
  } catch {
    complain("Jingu did not answer. Your draft is still here, so try again.");
  }
  form.ariaBusy = null;
  byId("progress").hidden = true;
  byId("outcome").scrollIntoView({ block: "nearest" });
}

const LANGUAGES = { py: "python", md: "markdown", json: "json", js: "javascript" };
const editors = [];
const dark = matchMedia("(prefers-color-scheme: dark)");
const theme = () => document.documentElement.dataset.theme || (dark.matches ? "dark" : "light");

function enhance() {
  if (!customElements.get("spaday-codemirror")) return;
  for (const box of form.querySelectorAll("textarea.code:not([hidden])")) {
    if (box.closest("details:not([open])")) continue;
    // In a shadow root CodeMirror builds its styles through the CSSOM, so the policy need allow no inline style.
    const host = document.createElement("div");
    const root = host.attachShadow({ mode: "open" });
    const editor = document.createElement("spaday-codemirror");
    editor.setAttribute("language", LANGUAGES[box.ariaLabel.split(".").pop().toLowerCase()] ?? "plain");
    Object.assign(editor, { doc: box.value, theme: theme() });
    for (const sheet of ["codemirror", "editor"]) {
      root.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href: `/static/${sheet}.css${stamp}` }));
    }
    root.append(editor);
    box.after(host);
    editor.view.contentDOM.ariaLabel = box.ariaLabel;
    editor.addEventListener("editor-change", ({ detail }) => {
      box.value = detail.doc;
      save();
    });
    if (document.activeElement === box) editor.view.focus();
    box.hidden = true;
    editors.push(editor);
  }
}

function followTheme() {
  for (const editor of editors) editor.theme = theme();
}

await restore();
form.addEventListener("input", save);
form.addEventListener("toggle", enhance, true);
form.addEventListener("click", ({ target }) => {
  if (target.id === "discard" && confirm("Discard this draft? It cannot be brought back.")) leave(location.href);
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  event.stopPropagation();
  if (!form.ariaBusy) send(event.submitter);
});
form.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  event.stopPropagation();
  form.requestSubmit();
}, true);
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
addEventListener("pageshow", ({ persisted }) => persisted && form.inert && location.reload());
dark.addEventListener("change", followTheme);
new MutationObserver(followTheme).observe(document.documentElement, { attributeFilter: ["data-theme"] });
await import(`/static/codemirror.js${stamp}`);
enhance();
