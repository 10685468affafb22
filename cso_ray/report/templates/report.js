"use strict";
// The report's own behaviour. A sample is known by its row of the result; the page holds only some rows.
const data = JSON.parse(document.getElementById("data").textContent), { samples } = data;
const positions = new Map(samples.rows.map((row, position) => [row, position]));
const [classes, boxes, homes] = [samples.classes, samples.boxes ?? "", samples.pictures ?? ""].map(floats);
const values = samples.values.map(([name, unit, text]) => [name, unit, floats(text)]);
const pictures = new Map(data.pictures.map((picture) => [picture.index, picture]));
const readout = document.getElementById("readout");

// Shows the readout beside a rectangle of the screen; on a phone, at the end of the screen that is farther from it.
function tell(near, ...content) {
  readout.replaceChildren(...content);
  readout.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = readout, room = document.documentElement.clientWidth - width - 4;
  const beside = [near.right + 24, near.left - width - 24].find((left) => room > width && left >= 0 && left <= room);
  const clear = near.top > innerHeight / 2 ? 0 : innerHeight;
  readout.style.left = `${beside ?? clamp(near.left, 4, room)}px`;
  readout.style.top = `${scrollY + clamp(beside === undefined ? clear : near.top, 4, innerHeight - height - 4)}px`;
}

function heading(subject, number) {
  return element("b", {}, `${subject}: ${data.classes[number].name || `class ${number}`}`);
}

function describe(row, near) {
  const position = positions.get(row), name = samples.names?.[position];
  const [subject, where] = {
    objects: () => [`Object ${samples.numbers[position]}`, `${pictures.get(homes[position]).name} · row ${row + 1} of objects.csv`],
    images: () => [name, `row ${row + 1} of images.csv`],
    table: () => [name ?? "A row", ""],
    pixels: () => ["A colour", ""],
  }[data.task]();
  tell(near, heading(subject, classes[position]), element("div", { className: "muted" }, where), measurementList(values, position));
}

// How far a key moves among samples.
function stepOf(event) {
  const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1, PageDown: 50, PageUp: -50,
                 Home: -Infinity, End: Infinity }[event.key];
  if (step) event.preventDefault();
  return step;
}

// The picture

const frame = document.querySelector(".viewer"), viewer = frame && new Viewer(frame);
const list = frame && new PictureList(document.querySelector(".picture-list"), showPicture);

async function showPicture(picture, { keepView = false, remember = true } = {}) {
  list.mark(picture.index, remember);
  const marked = viewer.shows.outlines && picture.marked, link = document.getElementById("picture-file");
  const shown = await viewer.show({
    url: marked || picture.picture || picture.file, size: picture.size, outlines: picture.outlines,
    styles: data.classes, keepView,
    missing: () => `This picture is the file ${decodeURIComponent(picture.file.slice(2))}, which is not beside this page.`,
  });
  if (!shown) return false;
  frame.ariaLabel = document.getElementById("picture-name").textContent = picture.name;
  frame.style.setProperty("--aspect", viewer.width / viewer.height);
  link.href = picture.file;
  for (const box of document.querySelectorAll(".tools input")) box.disabled = !picture.picture;
  return true;
}

function nearBox(box) {
  const [x, y, width] = viewer.onScreen(box), { left, top } = frame.getBoundingClientRect();
  return { left: left + Math.max(x, 0), right: left + Math.min(x + width, frame.clientWidth), top: top + Math.max(y, 0) };
}

function describeObject(object) {
  readout.hidden = true;
  if (!viewer.outlines?.boxes[object]) return;
  const { boxes, numbers, classes } = viewer.outlines, row = pictures.get(list.current).first + object;
  if (positions.has(row)) describe(row, nearBox(boxes[object]));
  else tell(nearBox(boxes[object]), heading(`Object ${numbers[object]}`, classes[object]));
}

function selectObject(object) {
  viewer.selected = new Set(object < 0 ? [] : [object]);
  if (object >= 0) viewer.reveal(viewer.outlines.boxes[object]);
  viewer.draw();
  describeObject(object);
}

// Goes to an object's place in its picture.
async function locate(row) {
  if (data.task !== "objects") return;
  const position = positions.get(row), picture = pictures.get(homes[position]);
  const box = [...boxes.subarray(4 * position, 4 * position + 4)];
  frame.focus({ preventScroll: true });
  frame.scrollIntoView({ block: "center" });
  if (!await showPicture(picture)) return;
  if (viewer.outlines) viewer.selected.add(row - picture.first); else viewer.marker = box;
  requestAnimationFrame(() => {
    viewer.reveal(box, true);
    describe(row, nearBox(box));
  });
}

if (viewer) {
  viewer.onmove = () => (readout.hidden = true);
  viewer.onpick = (point) => selectObject(viewer.objectAt(point));
  viewer.onpoint = (point) => {
    const object = point ? viewer.objectAt(point) : -1, dropped = point && object < 0 && viewer.droppedAt(point);
    if (object !== viewer.hovered) viewer.draw();
    describeObject((viewer.hovered = object));
    if (dropped) tell(nearBox(dropped.box), element("b", {}, `Dropped: ${dropped.reason}`));
  };
  frame.onblur = () => (readout.hidden = true);
  frame.onkeydown = (event) => {
    const factor = { "+": 1.5, "=": 1.5, "-": 1 / 1.5, 0: 0 }[event.key], count = viewer.outlines?.numbers.length;
    const step = count && stepOf(event);
    if (factor !== undefined && !event.ctrlKey && !event.metaKey) viewer.zoom(factor);
    if (event.key === "Escape") selectObject(-1);
    if (step) selectObject(clamp(([...viewer.selected][0] ?? -1) + step, 0, count - 1));
  };
  for (const button of document.querySelectorAll("[data-zoom]")) button.onclick = () => viewer.zoom(+button.dataset.zoom);
  for (const box of document.querySelectorAll(".tools input")) {
    box.onchange = () => {
      viewer.shows[box.name] = box.checked;
      if (data.task === "pixels") showPicture(pictures.get(list.current), { keepView: true }); else viewer.draw();
    };
  }
  list.set(data.pictures);
  showPicture(list.remembered, { remember: false });
  onhashchange = () => showPicture(list.remembered, { remember: false });
  for (const link of document.querySelectorAll("a[href^='#picture=']")) link.onclick = () => frame.scrollIntoView({ block: "center" });
}

// Thumbnails and the map

// Lets the pointer and the arrow keys choose among an area's rows.
// `find(event)` gives a position in `rows`, or -1; `mark(position)` shows it and returns the element that does.
function explore(area, rows, find, mark) {
  let current = -1;
  const choose = (position, reveal) => {
    const marker = mark(position);
    if (document.activeElement !== frame || position >= 0) readout.hidden = true;
    if (position < 0) return;
    if (reveal) marker.scrollIntoView({ block: "nearest", inline: "nearest" });
    describe(rows[(current = position)], marker.getBoundingClientRect());
  };
  area.onpointermove = (event) => choose(find(event));
  area.onpointerleave = (event) => event.pointerType === "mouse" && choose(-1);
  area.onclick = (event) => {
    choose(find(event));
    if (find(event) >= 0) locate(rows[current]);
  };
  area.onblur = () => choose(-1);
  area.onkeydown = (event) => {
    const step = rows.length && stepOf(event);
    if (event.key === "Escape") choose(-1);
    if (event.key === "Enter" && current >= 0) locate(rows[current]);
    if (step) choose(clamp(current + step, 0, rows.length - 1), true);
  };
}

const across = +document.getElementById("classes").dataset.across;
document.querySelectorAll(".sheet i").forEach((tile, index) => {
  tile.style.backgroundSize = `${100 * across}%`;
  tile.style.backgroundPosition = `calc(${index % across} * -1 * var(--tile)) calc(${Math.floor(index / across)} * -1 * var(--tile))`;
});
for (const sheet of document.querySelectorAll(".sheet")) {
  const tiles = [...sheet.children];
  explore(sheet, tiles.map((tile) => +tile.dataset.row), (event) => tiles.indexOf(event.target), (position) => {
    tiles.forEach((tile, index) => tile.classList.toggle("current", index === position));
    return tiles[position];
  });
}

const map = document.querySelector(".map"), ring = map.querySelector(".ring"), places = floats(data.map.places);
explore(map, data.map.rows, (event) => {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(map.getScreenCTM().inverse());
  const distances = data.map.rows.map((_, at) => Math.hypot(x - places[2 * at], y - places[2 * at + 1]));
  return distances.indexOf(Math.min(12, ...distances));
}, (position) => {
  ring.toggleAttribute("hidden", position < 0);
  ring.setAttribute("cx", places[2 * position] ?? 0);
  ring.setAttribute("cy", places[2 * position + 1] ?? 0);
  return ring;
});

// Saving charts

// The chart as a file of its own, in the light theme, with the page's styles written into it.
function standalone(chart) {
  const copy = chart.cloneNode(true), copies = [...copy.querySelectorAll("*")], root = document.documentElement;
  root.style.colorScheme = "light";
  chart.querySelectorAll("*").forEach((part, index) => {
    const style = getComputedStyle(part);
    for (const name of ["fill", "stroke", "stroke-width", "stroke-linecap", "opacity", "paint-order", "font-size", "font-weight"]) {
      copies[index].setAttribute(name, style.getPropertyValue(name));
    }
  });
  root.style.colorScheme = "";
  copy.querySelector("[hidden]")?.remove();
  const { width, height } = chart.viewBox.baseVal;
  for (const [name, value] of Object.entries({ width, height, "font-family": "sans-serif" })) copy.setAttribute(name, value);
  return new XMLSerializer().serializeToString(copy);
}

for (const chart of document.querySelectorAll("svg.chart")) {
  const save = () => element("a", {
    download: `${chart.ariaLabel.replace(/[^\p{L}\p{N}]+/gu, "-").toLowerCase()}.svg`,
    href: URL.createObjectURL(new Blob([standalone(chart)], { type: "image/svg+xml" })),
  }).click();
  (chart.closest(".scroll") ?? chart).after(element("button", { className: "quiet save", onclick: save }, "Save as SVG"));
}
