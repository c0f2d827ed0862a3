const element = (id) => document.getElementById(id);
const KEYS = { a: "accept", arrowright: "accept", r: "reject", arrowleft: "reject", u: "undo" };
let shown = null;
let busy = false; // a key pressed before the next image shows must not judge it

async function show({ image, done, total, criteria }) {
  shown = image;
  if (image) {
    element("source").src = `images/${image.source_id}`;
    element("result").src = `images/${image.id}`;
    element("person").textContent = image.person;
    element("variant").textContent = image.variant;
    await element("result").decode();
  }
  element("criteria").replaceChildren(...criteria.map((text) => Object.assign(document.createElement("li"), { textContent: text })));
  element("question").hidden = element("accept").disabled = element("reject").disabled = !image;
  element("undo").disabled = !done;
  Object.assign(element("bar"), { max: total, value: done });
  element("progress").textContent = `${done} of ${total} reviewed${image ? "" : ". Run dvc repro to use the verdicts."}`;
}

async function ask(path, options) {
  if (busy) return;
  busy = true;
  try {
    await show(await (await fetch(path, options)).json());
    element("problem").textContent = "";
  } catch {
    element("problem").textContent = "That was not saved. Is faceguise review still running?";
  }
  busy = false;
}

const send = (verdict) => ask("verdict", { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(verdict) });
element("accept").onclick = () => send({ id: shown.id, accepted: true });
element("reject").onclick = () => send({ id: shown.id, accepted: false });
element("undo").onclick = () => send({ undo: true });
document.onkeydown = (event) => {
  const action = KEYS[event.key.toLowerCase()];
  if (action && !(event.repeat || event.ctrlKey || event.metaKey || event.altKey)) element(action).click();
};
ask("state");
