// Comforts only: Enter sends, files can be pasted or dropped, and the turns are refreshed as they change.
const message = document.querySelector("#compose textarea");
const picker = document.querySelector("#compose [type=file]");
if (location.hash === "#compose") message.focus({ preventScroll: true });

message.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.ctrlKey || event.metaKey || event.isComposing) return;
  event.preventDefault();
  if (message.value.trim() || picker.files.length) message.form.requestSubmit();
});

function attach(event, transfer) {
  if (!transfer.files.length) return;
  event.preventDefault();
  const all = new DataTransfer();
  for (const file of [...picker.files, ...transfer.files]) all.items.add(file);
  picker.files = all.files;
}
// A spreadsheet puts both text and a picture on the clipboard, and the text is what was meant.
message.addEventListener("paste", (event) => event.clipboardData.getData("text") || attach(event, event.clipboardData));
addEventListener("drop", (event) => attach(event, event.dataTransfer));
addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());

// Only what changed is replaced, so that an open call, a half-typed answer and the scroll position stay.
async function follow() {
  const turns = document.getElementById("turns");
  let shown = new Map([...turns.children].map((turn) => [turn.outerHTML, turn]));
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, turns.hasAttribute("data-busy") ? 700 : 10000));
    if (document.hidden) continue;
    const page = await fetch(location.href).then((response) => response.text(), () => "");
    const fresh = new DOMParser().parseFromString(page, "text/html").getElementById("turns");
    if (!fresh) continue;
    turns.toggleAttribute("data-busy", fresh.hasAttribute("data-busy"));
    shown = new Map([...fresh.children].map((turn) => [turn.outerHTML, shown.get(turn.outerHTML) ?? turn]));
    const wanted = [...shown.values()];
    for (const turn of [...turns.children]) if (!wanted.includes(turn)) turn.remove();
    wanted.forEach((turn, at) => turns.children[at] === turn || turns.insertBefore(turn, turns.children[at] ?? null));
  }
}
follow();
