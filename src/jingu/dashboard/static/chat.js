// Comforts only: Enter sends, and the turns are refreshed while the agent works.
const message = document.querySelector("#compose textarea");
if (location.hash === "#compose") message.focus();

message.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.ctrlKey || event.metaKey || event.isComposing) return;
  event.preventDefault();
  if (message.value.trim()) message.form.requestSubmit();
});

async function follow() {
  const turns = document.getElementById("turns");
  let seen = "";
  while (turns.hasAttribute("data-busy")) {
    await new Promise((resolve) => setTimeout(resolve, 700));
    const page = await fetch(location.href).then((response) => response.text(), () => "");
    const fresh = new DOMParser().parseFromString(page, "text/html").getElementById("turns");
    if (!fresh || fresh.innerHTML === seen) continue;
    seen = fresh.innerHTML;
    turns.toggleAttribute("data-busy", fresh.hasAttribute("data-busy"));
    turns.replaceChildren(...fresh.childNodes);
    message.form.scrollIntoView({ block: "nearest" });
  }
}
follow();
