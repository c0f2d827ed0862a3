const KEYS = {
  a: "accept", arrowright: "accept", r: "reject", arrowleft: "reject", u: "undo", b: "back", s: "skip",
};
const FEWEST_TO_ESTIMATE = 10; // verdicts, before their pace says anything

const element = (id) => document.getElementById(id);
const tiles = () => [...element("grid").children];
const imageAt = (place) => state.images[place - state.start];
const unjudged = () => state.images.filter((image) => image.accepted === null);

let state; // one screen of images, and the counts
let current; // the place in the pool of the image that the keys judge
let opening; // when the page was opened, and how many images had a verdict then
let pending = 0; // actions that have yet to finish
let queue = Promise.resolve();
const history = [];

async function ask(path, options) {
  const response = await fetch(path, options);
  if (!response.ok) throw new Error(response.statusText);
  return response.json();
}

/** Show the image at `place`, or by default the first that has no verdict. */
async function goTo(place) {
  if (place !== undefined) place = Math.max(0, Math.min(place, state.total - 1));
  if (place === undefined || !imageAt(place)) {
    const fetched = await ask(`screen?at=${place ?? ""}`);
    const fresh = fetched.images.map((image, offset) => tileOf(image, fetched.start + offset));
    await Promise.all(fresh.map((tile) => tile.querySelector(".result").decode()));
    element("grid").replaceChildren(...fresh);
    state = fetched;
    if (innerHeight < document.body.scrollHeight) scrollTo(0, 0);
  }
  current = place ?? state.at;
  opening ??= { time: performance.now(), done: state.accepted + state.rejected };
  draw();
}

/** Each change names the verdict that it replaces, so that the server can refuse one from a stale tab. */
async function save(changes) {
  const body = JSON.stringify({ changes, at: state.start });
  state = await ask("verdicts", { method: "POST", headers: { "Content-Type": "application/json" }, body });
  draw();
  if (state.refused.length) {
    element("problem").textContent = `Another tab had judged ${state.refused.length} of these. Its verdicts stand.`;
  }
  return changes.filter((change) => !state.refused.includes(change.id));
}

/** Whether every verdict was saved. */
async function judge(images, accepted) {
  const saved = await save(images.map((image) => ({ id: image.id, was: image.accepted, accepted })));
  if (saved.length) history.push({ place: current, changes: saved });
  return saved.length === images.length;
}

async function toggle(place) {
  await goTo(place);
  await judge([imageAt(place)], imageAt(place).accepted === false);
}

// These are dropped while another action runs, since they would judge images that have not shown yet.
const ACTIONS = {
  accept: async () => (await judge([imageAt(current)], true)) && goTo(current + 1),
  reject: async () => (await judge([imageAt(current)], false)) && goTo(current + 1),
  back: () => goTo(current - 1),
  skip: () => goTo(current + 1),
  previous: () => goTo(state.start - state.size),
  next: () => goTo(state.start + state.size),
  async rest() {
    if (!(await judge(unjudged(), true))) return;
    await goTo(state.start + state.size < state.total ? state.start + state.size : undefined);
  },
  async undo() {
    const { place, changes } = history.at(-1);
    await save(changes.map(({ id, was, accepted }) => ({ id, was: accepted, accepted: was })));
    history.pop();
    await goTo(place);
  },
};

function enqueue(action) {
  pending++;
  element("problem").textContent = "";
  queue = queue
    .then(action)
    .catch(() => (element("problem").textContent = "That did not work. Is faceguise review still running?"))
    .finally(() => pending--);
}

function onClick(button, action) {
  button.onclick = (event) => {
    if (event.detail) button.blur(); // or Space would press it again
    if (event.detail < 2) action(); // a double click's second half would judge what nobody has seen
  };
}

function showSource(picture, image) {
  if (image.source_id) picture.src = `images/${image.source_id}`;
  else picture.removeAttribute("src");
}

function tileOf(image, place) {
  const tile = document.importNode(element("tile").content.firstElementChild, true);
  showSource(tile.querySelector(".source"), image);
  tile.querySelector(".result").src = `images/${image.id}`;
  tile.querySelector(".variant").textContent = image.variant;
  tile.classList.toggle("doubtful", image.doubtful);
  tile.onfocus = tile.onmousemove = (event) => {
    // A tile that merely arrives under a resting pointer must not draw the keys to itself.
    const pointed = event.type === "focus" || event.movementX || event.movementY;
    if (pointed && !pending && place !== current) goTo(place);
  };
  // Clicks on tiles wait their turn, so that none is lost. Each is on an image that has been seen.
  onClick(tile, () => enqueue(() => tile.isConnected && toggle(place)));
  return tile;
}

function timeLeft(done) {
  const judged = done - opening.done;
  if (done === state.total) return " Run dvc repro to use the verdicts.";
  if (judged < FEWEST_TO_ESTIMATE) return "";
  const minutes = ((performance.now() - opening.time) / 60_000 / judged) * (state.total - done);
  return ` About ${Math.ceil(minutes)} min left.`;
}

function draw() {
  tiles().forEach((tile, offset) => {
    const { accepted } = state.images[offset];
    tile.classList.toggle("accepted", accepted === true);
    tile.classList.toggle("rejected", accepted === false);
    tile.classList.toggle("current", state.start + offset === current);
    tile.querySelector(".verdict").textContent = { true: "Good", false: "Bad" }[accepted] ?? "";
  });

  const image = imageAt(current);
  showSource(element("source"), image);
  element("result").src = `images/${image.id}`;
  element("criteria").replaceChildren(
    ...state.criteria.map((text) => Object.assign(document.createElement("li"), { textContent: text })),
  );

  const done = state.accepted + state.rejected;
  const counts = `${state.accepted} accepted, ${state.rejected} rejected`;
  const texts = {
    method: state.method,
    person: image.person,
    variant: image.variant,
    filter: image.filter,
    progress: `${done} of ${state.total} reviewed: ${counts}.${timeLeft(done)}`,
    screen: `${state.start / state.size + 1} of ${Math.ceil(state.total / state.size)}`,
    rest: `Accept the other ${unjudged().length}, and go on`,
  };
  for (const [id, text] of Object.entries(texts)) element(id).textContent = text;
  Object.assign(element("bar"), { max: state.total, value: done });
  element("undo").disabled = !history.length;
  element("rest").disabled = !unjudged().length;
  element("previous").disabled = !state.start;
  element("next").disabled = state.start + state.size >= state.total;
}

for (const [id, action] of Object.entries(ACTIONS)) onClick(element(id), () => pending || enqueue(action));
document.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const action = KEYS[event.key.toLowerCase()];
  if (event.repeat && event.key === "Enter") event.preventDefault();
  else if (action && !event.repeat) element(action).click();
};
enqueue(() => goTo());
