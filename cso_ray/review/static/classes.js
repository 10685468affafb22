// The screen of classes: a contact sheet of all members, where a class is named, merged and split.
import { $, attempt, get, state } from "./state.js";
import { merge, nameClass, samePlace, splitOff, title } from "./teaching.js";
import { tile } from "./tiles.js";

const PAGE = 96, MOST_IN_ONE_REQUEST = 480;
const sheet = $("#sheet"), tiles = () => [...sheet.children], isSelected = (own) => own.ariaSelected === "true";
let group = 1, groupName = "", total = 0, loading = null, cursor = 0, painting = null;

const groups = () => {
  const { classes: all, changes } = state.overview, changed = changes.moved + changes.added;
  return [...all.slice(1), ...all.slice(0, 1).filter(({ count }) => count),
          ...changed || group === "changed" ? [{ number: "changed", name: "Changed", count: changed }] : []];
};
const currentClass = () => group === "changed" || !group ? null : state.overview.classes[group];
const page = (start, count) => get("members", { group, doubtful: $("#doubtful").checked, start, count });

// Loads the sheet anew, as far as it had been loaded, and keeps the selection.
async function fill(count) {
  const own = (loading = {}), samples = [];
  do {
    const answer = await page(samples.length, clamp(count - samples.length, PAGE, MOST_IN_ONE_REQUEST));
    if (own !== loading) return;
    samples.push(...answer.samples);
    total = answer.total;
  } while (samples.length < Math.min(count, total));
  const selected = classes.selection();
  sheet.replaceChildren(...samples.map((sample) => tile(sample, group === "changed")));
  for (const made of tiles()) made.ariaSelected = selected.some(({ place }) => samePlace(place, made.sample.place));
  finishLoading();
}

async function extend() {
  if (loading) return;
  const own = (loading = {}), { samples } = await page(sheet.childElementCount, PAGE);
  if (own !== loading) return;
  sheet.append(...samples.map((sample) => tile(sample, group === "changed")));
  finishLoading();
}

const watcher = new IntersectionObserver((entries) => entries.at(-1).isIntersecting && attempt(extend), { root: sheet, rootMargin: "400px" });
function finishLoading() {
  loading = null;
  watcher.disconnect();
  if (sheet.childElementCount < total) watcher.observe(sheet.lastChild);
  selectionChanged();
}

function selectionChanged() {
  const count = classes.selection().length;
  $("#split").disabled = !count || count >= total;
  classes.onselect();
}

function showList() {
  const found = currentClass(), largest = Math.max(...groups().map(({ count }) => count), 1);
  $("#class-list").replaceChildren(...groups().map((own) => {
    const name = element("span", { className: "name" }, ...own.colour ? [badge(own), " "] : [], title(own));
    const bar = element("span", { className: "bar" });
    Object.assign(bar.style, { width: `${100 * own.count / largest}%`, background: own.colour });
    return element("button", { ariaCurrent: own.number === group, title: title(own), onclick: () => go(own.number) },
      name, element("span", { className: "count" }, own.count.toLocaleString("en")), bar);
  }));
  for (const control of ["#naming", "#merge", "#split"]) $(control).hidden = !found;
  $("#doubtful").parentElement.hidden = group === "changed";
  $("#changed-title").hidden = group !== "changed";
  if (document.activeElement !== $("#class-name")) $("#class-name").value = groupName;
  const others = state.overview.classes.slice(1).filter((own) => own !== found);
  $("#merge").replaceChildren(new Option("Merge into…", ""), ...others.map((own) => new Option(title(own), own.number)));
}

function go(number) {
  classes.choose(number);
  attempt(classes.refresh);
}

$("#naming").onsubmit = (event) => {
  event.preventDefault();
  $("#class-name").blur();
};
$("#class-name").onchange = ({ target }) => (groupName = nameClass(currentClass(), target.value) ?? groupName);
$("#class-name").onkeydown = ({ key, target }) => void (key === "Escape" && (target.value = groupName));
$("#merge").onchange = ({ target }) => {
  groupName = merge(currentClass(), state.overview.classes[target.value]);
  target.blur();
};
$("#split").onclick = () => {
  groupName = splitOff(classes.selection(), currentClass());
  classes.done();
};
$("#doubtful").onchange = () => go(group);

// A click toggles a member, and a drag does the same to all that it passes.
sheet.onpointerdown = (event) => {
  const position = tiles().indexOf(event.target.closest(".tile"));
  if (position < 0 || event.button || event.pointerType !== "mouse") return;
  painting = toggle(position, event.shiftKey);
};
sheet.onclick = (event) => {
  const position = tiles().indexOf(event.target.closest(".tile"));
  if (position >= 0 && painting === null) toggle(position, event.shiftKey);
  painting = null;
};
sheet.onpointerover = (event) => {
  const over = event.target.closest(".tile");
  if (!event.buttons) painting = null;
  if (!over || painting === null) return;
  over.ariaSelected = painting;
  selectionChanged();
};
sheet.ondblclick = (event) => event.target.closest(".tile") && classes.onlocate(event.target.closest(".tile").sample);

function toggle(position, isRange) {
  const all = tiles(), selected = isRange || !isSelected(all[position]), from = isRange ? cursor : position;
  for (const own of all.slice(Math.min(from, position), Math.max(from, position) + 1)) own.ariaSelected = selected;
  cursor = position;
  selectionChanged();
  return selected;
}

export const classes = {
  choose(number) {
    [group, cursor] = [number, 0];
    groupName = currentClass()?.name ?? "";
    sheet.replaceChildren();
  },
  async refresh() {
    // A refit may renumber the classes, so a named one is followed by its name.
    const all = state.overview.classes, same = groupName && all.slice(1).find(({ name }) => name === groupName);
    if (same) group = same.number;
    else if (group !== "changed" && !(groupName && state.overview.pending)) {
      group = Math.min(group, all.length - 1);
      groupName = currentClass()?.name ?? "";
    }
    showList();
    await fill(sheet.childElementCount);
  },
  source: currentClass,
  selection: () => tiles().filter(isSelected).map((own) => own.sample),
  selectAll(all) {
    for (const own of tiles()) own.ariaSelected = all;
    selectionChanged();
  },
  step(by, event) {
    const all = tiles(), across = all.filter((own) => own.offsetTop === all[0].offsetTop).length;
    if (!all.length) return;
    const distance = classes.selection().length ? by * (/Up|Down/.test(event.key) ? across : 1) : 0;
    if (!event.shiftKey) classes.selectAll(false);
    toggle(clamp(cursor + distance, 0, all.length - 1), event.shiftKey);
    all[cursor].scrollIntoView({ block: "nearest" });
  },
  turn(by) {
    const numbers = groups().map(({ number }) => number);
    go(numbers[clamp(numbers.indexOf(group) + by, 0, numbers.length - 1)]);
  },
  done: () => classes.selectAll(false),
};
