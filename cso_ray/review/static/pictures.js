// The screen of pictures, where objects are selected, added and left out.
import { $, IGNORE, REGION, REMOVE, attempt, edit, get, state } from "./state.js";
import { plain, samePlace, title } from "./teaching.js";

const HINTS = {
  select: "Click an object to select it; Shift and a click or a drag selects more. Drag to pan, and scroll to zoom.",
  add: "Click a missed object, or drag a box around it. Shift and a drag pans.",
  region: "Drag a box. Objects are then looked for only inside this picture's regions.",
};
const MEANINGS = { "": "Added", [REMOVE]: "Left out", [IGNORE]: "Left out, with its like", [REGION]: "A region" };
const MARK_RADIUS = 8;

// Shows a picture of the result in a viewer, and resolves to its data, or to null if overtaken.
export async function showIn(viewer, name, keepView) {
  const asked = (viewer.asked = {}), url = `api/pixels?${new URLSearchParams({ name })}`;
  const data = await get("picture", { name }), styles = state.overview.classes;
  const missing = () => get("pixels", { name }).then(String, (error) => error.message);
  if (asked !== viewer.asked || !await viewer.show({ url, size: data.size, outlines: data.outlines, styles, keepView, missing })) return null;
  return { ...data, values: data.values.map(([name, unit, text]) => [name, unit, floats(text)]) };
}

const viewer = new Viewer($("#pictures .viewer"));
const list = new PictureList($("#pictures .picture-list"), (picture) => attempt(() => show(picture)));
let shown = null, listedFit = -1, tool = "select", chosenMark = null, wanted = null;

async function show({ index, name }) {
  list.mark(index);
  const isSame = shown?.name === name, data = await showIn(viewer, name, isSame);
  if (!data) return;
  // A refit may renumber the objects, so the selection is carried over by place.
  const places = wanted ? [wanted.place] : isSame ? chosen.map((object) => sample(object).place) : [];
  [shown, chosenMark] = [data, null];
  select(viewer.outlines ? places.map(({ row, col }) => viewer.outlines.at(col, row)) : []);
  if (wanted?.box) viewer.reveal(wanted.box, true);
  wanted = null;
  $("#picture-name").textContent = name;
  Object.assign($("#picture-doubt"), { textContent: data.doubt, hidden: !data.doubt });
  setTool(tool);
}

let chosen = [];
function select(objects) {
  viewer.selected = new Set(objects.filter((object) => object >= 0));
  chosen = [...viewer.selected];
  viewer.draw();
  pictures.onselect();
}

function sample(object) {
  const [row, col] = shown.points?.[object] ?? [0, 0];
  return { place: { name: "", image: shown.name, row, col, box: null }, label: shown.labels.find((label) => label.object === object) };
}

// Labels that no outline stands for: regions, what was left out, and what could not be outlined.
const marks = () => shown?.outlines ? shown.labels.filter((label) => label.object === null) : [];
const markCentre = ({ name, row, col, box }) => name === REGION ? [box[0], box[1]] : [row + 0.5, col + 0.5];
const markAt = ({ x, y }) => marks().find((mark) => Math.hypot(y - markCentre(mark)[0], x - markCentre(mark)[1]) * viewer.scale <= MARK_RADIUS + 2);

function drawMark(context, [row, col], symbol, colour, radius) {
  const [x, y] = viewer.onScreen([row, col, row, col]);
  Object.assign(context, { fillStyle: colour, strokeStyle: "#fff", lineWidth: 1.5, textAlign: "center", textBaseline: "middle" });
  context.font = `700 ${1.5 * radius}px system-ui, sans-serif`;
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  context.fill();
  context.stroke();
  context.fillStyle = "#fff";
  context.fillText(symbol, x, y + 1);
}

viewer.overlay = (context) => {
  if (!shown?.outlines || !viewer.shows.outlines) return;
  for (const label of shown.labels) {
    const isOut = [REMOVE, IGNORE].includes(label.name), radius = MARK_RADIUS + 3 * (label === chosenMark);
    if (label.name === REGION) viewer.strokeBox(context, label.box, "#ffd84d");
    if (label.name === REGION) drawMark(context, markCentre(label), "R", "#8a6d00", radius);
    else if (isOut) drawMark(context, markCentre(label), "×", "#c4321a", radius);
    else if (label.object === null) drawMark(context, markCentre(label), "?", "#586170", radius);
    else drawMark(context, markCentre(label), label.name ? "✓" : "+", "#1b2028", 6);
  }
};

function put(name, box, point = { x: (box[1] + box[3]) / 2, y: (box[0] + box[2]) / 2 }) {
  const label = { name, image: shown.name, row: Math.floor(point.y), col: Math.floor(point.x), box };
  const within = ([row, col]) => box && row >= box[0] && col >= box[1] && row < box[2] && col < box[3];
  // Adding an object takes back a label that had left it out.
  const drop = name === REGION ? [] : marks().filter((mark) => [REMOVE, IGNORE].includes(mark.name) && (samePlace(mark, label) || within(markCentre(mark))));
  shown.labels.push({ ...label, object: null });
  viewer.draw();
  edit({ put: [label], drop: drop.map(plain) }, true);
}

viewer.dragsBox = (event) => Boolean(viewer.outlines) && (tool === "select") === event.shiftKey;
viewer.onbox = (box) => {
  if (tool !== "select") return put(tool === "region" ? REGION : $("#add-as").value, box);
  const inside = ([row, col]) => row >= box[0] && col >= box[1] && row < box[2] && col < box[3];
  select([...chosen, ...shown.points.map((point, object) => (inside(point) ? object : -1))]);
};
viewer.onpick = (point, event) => {
  if (!viewer.outlines) return;
  const object = tool === "add" ? viewer.outlines.at(point.x, point.y) : viewer.objectAt(point);
  const isInside = point.x >= 0 && point.y >= 0 && point.x < viewer.width && point.y < viewer.height;
  chosenMark = markAt(point);
  if (chosenMark) select([]);
  else if (tool === "add" && object < 0 && isInside) put($("#add-as").value, viewer.droppedAt(point)?.box ?? null, point);
  else if (!(event.shiftKey || event.ctrlKey || event.metaKey)) select([object]);
  else select(chosen.includes(object) ? chosen.filter((own) => own !== object) : [...chosen, object]);
};
viewer.onpoint = (point) => {
  const object = point ? viewer.objectAt(point) : -1, mark = point && markAt(point), dropped = point && viewer.droppedAt(point);
  const found = object >= 0 && state.overview.classes[viewer.outlines.classes[object]];
  viewer.canvas.title = mark ? meaning(mark) : found ? `Object ${viewer.outlines.numbers[object]}: ${title(found)}`
    : dropped ? `Dropped: ${dropped.reason}` : "";
  if (object !== viewer.hovered) viewer.draw();
  viewer.hovered = object;
};

function meaning({ name, object }) {
  const isObject = ![REMOVE, IGNORE, REGION].includes(name);
  return isObject && object === null ? "Nothing could be outlined here; try a box" : MEANINGS[name] ?? `Labelled ${name}`;
}

function setTool(name) {
  tool = viewer.frame.dataset.tool = name;
  for (const button of document.querySelectorAll("button[data-tool]")) button.ariaPressed = button.dataset.tool === name;
  const choice = $("#add-as"), names = state.overview.names.map(([own]) => own), { value } = choice;
  choice.replaceChildren(new Option("any class, and find its like", ""), ...names.map((own) => new Option(own, own, false, own === value)));
  $("#adding").hidden = name !== "add" || !names.length;
  $("#picture-hint").textContent = viewer.outlines ? HINTS[name] : "Drag to pan, and scroll to zoom. The arrow keys go from picture to picture.";
}

$("#add-as").onchange = ({ target }) => target.blur();
for (const button of document.querySelectorAll("button[data-tool]")) button.onclick = () => setTool(button.dataset.tool);
for (const button of document.querySelectorAll("[data-zoom]")) button.onclick = () => viewer.zoom(+button.dataset.zoom);
for (const box of document.querySelectorAll("#pictures [type=checkbox]")) {
  box.onchange = () => {
    viewer.shows[box.name] = box.checked;
    viewer.draw();
  };
}

export const pictures = {
  async refresh() {
    if (!state.overview) return;
    const { fit } = state.overview, name = wanted?.place.image ?? list.pictures.find(({ index }) => index === list.current)?.name;
    if (listedFit !== fit) list.set(await get("pictures"));
    listedFit = fit;
    await show(list.pictures.find((picture) => picture.name === name) ?? list.remembered);
  },
  goTo(target) {
    wanted = target;
  },
  selection() {
    if (chosenMark) return [{ label: chosenMark }];
    return shown ? (shown.outlines ? chosen : [0]).map(sample) : [];
  },
  details() {
    if (chosenMark) return [element("h2", {}, meaning(chosenMark))];
    if (!shown || (shown.outlines && chosen.length !== 1)) return [];
    const object = chosen[0] ?? 0, found = state.overview.classes[shown.class ?? viewer.outlines.classes[object]], { label } = sample(object);
    if (!found) return [];
    const subject = shown.outlines ? `Object ${viewer.outlines.numbers[object]}` : "This picture";
    return [element("h2", {}, `${subject}: ${title(found)}`), element("p", { className: "muted" }, label ? meaning(label) : "No label"),
            measurementList(shown.values, object)];
  },
  selectAll(all) {
    chosenMark = null;
    if (!all) setTool("select");
    select(all && shown?.points ? [...shown.points.keys()] : []);
  },
  step(by) {
    if (!viewer.outlines?.boxes.length) return list.step(by);
    select([clamp((chosen.at(-1) ?? -1) + by, 0, viewer.outlines.boxes.length - 1)]);
    viewer.reveal(viewer.outlines.boxes[chosen[0]]);
  },
  turn: (by) => list.step(by),
  done() {
    chosenMark = null;
    if (shown.outlines) select([]); else list.step(1);
  },
};
