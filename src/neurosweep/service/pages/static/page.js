const $ = (id) => document.getElementById(id);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const STATES = { too_few_scans: "too few scans", steady: "none found", drift: "found" };
const PROBLEMS = {
  registry: "the registry gives no answer",
  refused: "the gate does not admit the version that it names",
  load: "the version that it names cannot be loaded",
};
let upload = new AbortController();

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function ask(path, options) {
  // An address with a password in it cannot be fetched relative to the page.
  const response = await fetch(new URL(path, location.origin + location.pathname), options);
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(detail ?? `The server answered ${response.status}.`);
}

function say(text, className = "") {
  Object.assign($("message"), { textContent: text, className });
}

function showAnswer(answer) {
  Object.assign($("answer"), { hidden: false, className: answer.unlike_training ? "unlike" : "" });
  $("label").textContent = answer.label;
  const basis = answer.lone_slice ? "a lone slice, which is weaker evidence than a scan" : `${answer.slices} slices`;
  $("basis").textContent = `From ${basis}. Version ${answer.model_version}, prediction ${answer.id}.`;
  $("warnings").replaceChildren(...answer.warnings.map((text) => element("p", { className: "warning" }, text)));
  const row = ([name, value]) =>
    element("tr", {}, element("th", {}, name), element("td", {}, element("progress", { value })), element("td", {}, percent(value)));
  $("probabilities").replaceChildren(...Object.entries(answer.probabilities).map(row));
}

async function stage(files) {
  if (!files.length) return;
  // A late answer for the scan before must not appear as this one's.
  upload.abort();
  const { signal } = (upload = new AbortController());
  const body = new FormData();
  for (const file of files) body.append("file", file);
  const name = files.length > 1 ? `${files.length} files` : files[0].name;
  $("answer").hidden = $("heat").hidden = true;
  say(`Staging ${name}…`);
  try {
    const answer = await (await ask("predict", { method: "POST", body, signal })).json();
    say(name);
    showAnswer(answer);
    refresh();
    $("caption").textContent = "Drawing the heat map…";
    const query = new URLSearchParams({ label: answer.label });
    const picture = await (await ask(`explain?${query}`, { method: "POST", body, signal })).blob();
    URL.revokeObjectURL($("heat").src);
    Object.assign($("heat"), { src: URL.createObjectURL(picture), hidden: false });
    $("caption").textContent = `What speaks for ${answer.label}, from red to yellow. It shows the model's evidence, not a lesion.`;
  } catch (error) {
    if (signal.aborted) return;
    say(error.message, "warning");
    $("caption").textContent = "";
  }
}

function showStatus(status) {
  $("model").textContent = `version ${status.model_version}` + (status.alias ? `, following ${status.alias}` : "");
  $("trouble").hidden = !status.reload_problem;
  $("trouble").textContent = `The server is not following its alias: ${PROBLEMS[status.reload_problem]}.`;
  const [verdict, ...moved] = status.drift?.sentences ?? ["The server cannot use its state folder."];
  showState(status.drift?.state);
  $("verdict").textContent = verdict + (status.site_baseline ? " The reference is this site's own baseline." : "");
  $("moved").replaceChildren(...moved.map((text) => element("li", {}, text)));
  $("accuracy").textContent = Object.entries(status.accuracy)
    .map(([unit, scores]) => `Live accuracy per ${unit}: ${percent(scores.accuracy)} of ${scores.labelled} labelled.`)
    .join(" ");
}

function showState(state) {
  Object.assign($("state"), { textContent: STATES[state] ?? "unknown", className: `badge ${state ?? ""}` });
}

async function refresh() {
  try {
    showStatus(await (await ask("status")).json());
  } catch {
    Object.assign($("trouble"), { textContent: "The server cannot be reached.", hidden: false });
    showState();
  }
}

$("files").addEventListener("change", ({ target }) => {
  stage([...target.files]);
  target.value = "";
});
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") stage([...event.dataTransfer.files]);
  });
}
refresh();
setInterval(refresh, 3000);
