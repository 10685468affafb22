// The frame around the three screens: the header, the panel that acts on the selection, the footer and the keys.
// A screen has refresh(), selection(), selectAll(all), step(by), turn(by) and done(), which follows an action.
import { classes } from "./classes.js";
import { pictures } from "./pictures.js";
import { queue } from "./queue.js";
import { $, IGNORE, REMOVE, attempt, complain, edit, load, poll, refit, state, undo } from "./state.js";
import { leaveOut, moveTo, moveToName, takeBack, title } from "./teaching.js";

const POLL_MILLISECONDS = 1500;
const screens = { pictures, classes, queue };
let current = "pictures";

function open(name) {
  current = name;
  for (const button of document.querySelectorAll("[data-screen]")) {
    button.ariaPressed = button.dataset.screen === name;
    $(`#${button.dataset.screen}`).hidden = button.dataset.screen !== name;
  }
  showSelection();
  return attempt(screens[name].refresh);
}

// Runs an action on the selected samples.
function act(action) {
  const samples = screens[current].selection();
  if (samples.length && action(samples) !== null) screens[current].done();
}

// A refit may renumber the classes. Named ones come first, in the order of their first labels, so that their keys stay.
function showPalette() {
  const { classes: found, names } = state.overview;
  const entries = [...names.map(([name]) => found.slice(1).find((own) => own.name === name) ?? { ...found[0], name, number: "+" }),
                   ...found.slice(1).filter((own) => !own.name)];
  $("#names").replaceChildren(...names.map(([name]) => new Option(name)));
  $("#palette").replaceChildren(...entries.map((own, position) => {
    const button = element("button", { title: title(own), onclick: () => act((samples) => moveTo(samples, own, screens[current].source?.())) },
      badge({ ...own, number: "" }), element("span", { className: "name" }, title(own)));
    if (position < 9) button.append(element("kbd", {}, (button.dataset.key = position + 1)));
    return button;
  }));
}

function showSelection() {
  if (!state.overview) return;
  const samples = screens[current].selection(), real = samples.filter((sample) => sample.place);
  $("#selection").textContent = real.length ? `Put ${counted(real.length, state.overview.noun)} in`
    : samples.length ? "A label is selected" : "Nothing is selected";
  for (const control of document.querySelectorAll("#palette button, #new-class input, #remove, #ignore")) control.disabled = !real.length;
  $("#clear").disabled = !samples.some((sample) => sample.label);
  $("#details").replaceChildren(...screens[current].details?.() ?? []);
}

function showProgress() {
  const { overview, busy, refitting, edits } = state;
  document.body.ariaBusy = busy > 0;
  $("#undo").disabled = !edits.length;
  if (!overview) return;
  const { moved, added, leftOut } = overview.changes, noun = overview.noun;
  const parts = [moved && `${counted(moved, noun)} changed class`, added && `${counted(added, noun)} added`,
                 leftOut && `${counted(leftOut, noun)} left out`].filter(Boolean);
  const idle = edits.length ? "The last refit changed no class." : "";
  $("#changes").textContent = refitting ? (overview.pending || overview.fitted ? "Refitting…" : "Getting ready to refit…")
    : overview.pending ? "Some labels are not fitted yet." : parts.length ? `Last refit: ${parts.join(", ")}.` : idle;
  $("#show-changes").hidden = refitting || !(moved || added);
  $("#refit").classList.toggle("primary", overview.pending && !refitting);
  const tables = overview.saved ? "tables up to date" : "tables to follow";
  $("#saved").textContent = overview.labels || edits.length ? `${counted(overview.labels, "label")} saved · ${tables}` : "No labels yet";
}

state.onbusy = showProgress;
state.onchange = async () => {
  const { overview } = state;
  document.body.dataset.task = overview.task;
  document.title = `${overview.result} · cso-ray review`;
  for (const name of ["result", "headline", "command"]) $(`#${name}`).textContent = overview[name];
  $("#notes").replaceChildren(...overview.notes.map((note) => element("li", {}, note)));
  $("#k").value = overview.k === "auto" ? "" : overview.k;
  showPalette();
  showSelection();
  showProgress();
  await screens[current].refresh();
};

for (const screen of Object.values(screens)) screen.onselect = showSelection;
classes.onlocate = (sample) => {
  pictures.goTo(sample);
  open("pictures");
};
queue.onname = () => $("#new-class input").focus();
for (const button of document.querySelectorAll("[data-screen]")) button.onclick = () => open(button.dataset.screen);
$("#undo").onclick = undo;
$("#refit").onclick = refit;
$("#remove").onclick = () => act((samples) => leaveOut(samples, REMOVE));
$("#ignore").onclick = () => act((samples) => leaveOut(samples, IGNORE));
$("#clear").onclick = () => act(takeBack);
$("#new-class").onsubmit = (event) => {
  event.preventDefault();
  const input = $("#new-class input"), typed = input.value;
  input.value = "";
  input.blur();
  act((samples) => moveToName(samples, typed));
};
$("#show-changes").onclick = () => {
  classes.choose("changed");
  open("classes");
};
$("#open-run").onclick = () => $("#run").showModal();
$("#open-keys").onclick = () => $("#keys").showModal();
$("#k").onchange = ({ target }) => edit({ k: target.valueAsNumber || "auto" });
$("#k-form").onsubmit = (event) => event.preventDefault();
$("#problem").onclick = () => complain("");

// A control with `data-key` is pressed by that key while it is visible.
onkeydown = (event) => {
  const { key, target } = event, screen = screens[current], control = event.ctrlKey || event.metaKey;
  if (!state.overview || $("dialog[open]") || event.altKey) return;
  if (target.matches("input:not([type=checkbox]), select")) return void (key === "Escape" && target.blur());
  if (["Enter", " "].includes(key) && target.matches(":is(button, input):focus-visible")) return;
  const wanted = { "=": "+", Backspace: "Delete" }[key] ?? (key.length === 1 ? key.toLowerCase() : key);
  const pressed = [...document.querySelectorAll("[data-key]")].find((own) => own.dataset.key === wanted && own.offsetParent);
  const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[key], turn = { "[": -1, "]": 1 }[key];
  if (control && !["a", "z"].includes(wanted)) return;
  if (control && wanted === "a") screen.selectAll(true);
  else if (key === "Escape") screen.selectAll(false);
  else if (step) screen.step(step, event);
  else if (turn) screen.turn(turn);
  else if (!pressed) return;
  else if (pressed.matches("input:not([type=checkbox])")) pressed.select(), pressed.focus();
  else if (!event.repeat || pressed.dataset.zoom) pressed.click();
  event.preventDefault();
};
// A control that was clicked must not keep Enter and Space for itself.
onclick = ({ target, detail }) => detail && target.closest("button, [type=checkbox]")?.blur();

// The first screen comes from the result's files. The fit that edits will need is made once that is shown.
attempt(async () => {
  await open("pictures");
  await load();
  refit();
});
setInterval(() => document.hidden || poll(), POLL_MILLISECONDS);
