"use strict";
// What the report and the review app share: a picture with its outlines, and the list of pictures.
// Names reach the page as text only, never as markup.

const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
const floats = (text) => new Float32Array(bytes(text).buffer);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// The inverse of `integers` in embed.py.
async function integers(text) {
  const stream = new Blob([bytes(text)]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer()), count = planes.length / 4;
  const values = new Uint32Array(count);
  for (let at = 0; at < count; at++) {
    values[at] = planes[at] | planes[at + count] << 8 | planes[at + 2 * count] << 16 | planes[at + 3 * count] << 24;
  }
  return values;
}

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function badge({ number, colour, ink }) {
  const made = element("span", { className: "badge" }, number);
  Object.assign(made.style, { background: colour, color: ink });
  return made;
}

// One sample's values, from the rows of `measurement_data` with their numbers decoded.
function measurementList(columns, position) {
  const list = element("dl", { className: "measurements" });
  for (const [name, unit, column] of columns) {
    const value = column[position];
    const digits = Math.abs(value) < 1000 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 0 };
    if (Number.isNaN(value)) continue;
    list.append(element("dt", {}, name), element("dd", {}, `${value.toLocaleString("en", digits)} ${unit}`.trim()));
  }
  return list;
}

// A picture's objects, as runs of pixels in reading order. An object is known by its position in `numbers`.
class Outlines {
  static async decode(data, width) {
    const names = ["steps", "lengths", "owners", "numbers", "classes"];
    return new Outlines(width, data.dropped, ...await Promise.all(names.map((name) => integers(data[name]))));
  }

  constructor(width, dropped, steps, lengths, owners, numbers, classes) {
    Object.assign(this, { width, dropped, lengths, owners, numbers, classes, starts: steps, paths: [] });
    this.runs = Array.from(numbers, () => []);
    this.boxes = Array.from(numbers, () => [Infinity, Infinity, 0, 0]); // top, left, bottom, right
    for (let run = 0; run < steps.length; run++) {
      if (run) this.starts[run] += this.starts[run - 1];
      const [row, col, end] = this.run(run), box = this.boxes[owners[run]];
      this.runs[owners[run]].push(run);
      box[0] = Math.min(box[0], row);
      box[1] = Math.min(box[1], col);
      box[2] = row + 1;
      box[3] = Math.max(box[3], end);
    }
  }

  run(index) {
    const col = this.starts[index] % this.width;
    return [(this.starts[index] - col) / this.width, col, col + this.lengths[index]];
  }

  // The object that holds this point, or -1.
  at(x, y) {
    if (x < 0 || x >= this.width) return -1;
    const place = Math.floor(y) * this.width + Math.floor(x);
    let low = 0, high = this.starts.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.starts[middle] <= place) low = middle + 1; else high = middle;
    }
    return low && place < this.starts[low - 1] + this.lengths[low - 1] ? this.owners[low - 1] : -1;
  }

  // The same, or an object within `reach`, so that thin strokes can be pointed at.
  near(x, y, reach) {
    for (const radius of [0, reach / 3, 2 * reach / 3, reach]) {
      for (let turn = 0; turn < (radius ? 12 : 1); turn++) {
        const found = this.at(x + radius * Math.cos(turn * Math.PI / 6), y + radius * Math.sin(turn * Math.PI / 6));
        if (found >= 0) return found;
      }
    }
    return -1;
  }

  // The object's edge, holes included: the ends of its runs, and the stretches where one row differs from the next.
  path(object) {
    if (this.paths[object]) return this.paths[object];
    const path = new Path2D(), lines = new Map();
    for (const [row, col, end] of this.runs[object].map((index) => this.run(index))) {
      for (const x of [col, end]) {
        path.moveTo(x, row);
        path.lineTo(x, row + 1);
      }
      for (const y of [row, row + 1]) lines.has(y) ? lines.get(y).push(col, end) : lines.set(y, [col, end]);
    }
    for (const [y, ends] of lines) {
      ends.sort((one, other) => one - other);
      for (let at = 0; at < ends.length; at += 2) {
        if (ends[at] === ends[at + 1]) continue;
        path.moveTo(ends[at], y);
        path.lineTo(ends[at + 1], y);
      }
    }
    return (this.paths[object] = path);
  }

  area(object) {
    const path = new Path2D();
    for (const [row, col, end] of this.runs[object].map((index) => this.run(index))) path.rect(col, row, end - col, 1);
    return path;
  }
}

// Pans and zooms a picture, and draws its outlines at the screen's own resolution.
class Viewer {
  static MOST_SCALE = 48; // screen pixels to one of the picture
  static MOST_CAPTIONS = 800;
  static SMALLEST_OUTLINED = 4; // screen pixels; a smaller object is drawn as its box

  onpoint = () => {}; // the pointer has moved to {x, y}, or has left
  onpick = () => {}; // a click at {x, y}, with the event
  onbox = () => {}; // a box was dragged, with the event
  onmove = () => {}; // the view has changed
  dragsBox = () => false; // whether the drag that this event begins draws a box, and does not pan
  overlay = () => {}; // draws on top, in screen pixels
  shows = { outlines: true, dropped: false };
  selected = new Set();
  hovered = -1;
  marker = null; // a box to draw attention to
  #request = 0;

  constructor(frame) {
    this.frame = frame;
    this.canvas = frame.appendChild(element("canvas"));
    this.message = frame.appendChild(element("p", { className: "message", hidden: true }));
    new ResizeObserver(() => (this.fitted ? this.fit() : this.draw())).observe(frame);
    this.#listen();
  }

  // `size` is the input's height and width; the file at `url` may be smaller. Resolves to false if overtaken.
  async show({ url, size, outlines, styles, keepView, missing }) {
    const request = ++this.#request, image = url === this.url && this.image || element("img", { src: url });
    const [loaded, decoded] = await Promise.all([
      image.decode().then(() => true, () => false), outlines && Outlines.decode(outlines, size[1])]);
    const problem = loaded ? "" : await missing();
    if (request !== this.#request) return false;
    [this.height, this.width] = size ?? [image.naturalHeight || 1, image.naturalWidth || 1];
    Object.assign(this, { url, styles, image: loaded ? image : null, outlines: decoded, hovered: -1, marker: null });
    Object.assign(this.message, { hidden: loaded, textContent: problem });
    this.selected = new Set();
    if (keepView && this.scale) this.draw(); else this.fit();
    return true;
  }

  get fittingScale() {
    return Math.min(this.frame.clientWidth / this.width, this.frame.clientHeight / this.height);
  }

  fit() {
    this.#look(this.width / 2, this.height / 2, 0);
  }

  // Zooms about a point of the picture: by default the selection, so that it stays in view.
  zoom(factor, about) {
    if (!factor) return this.fit();
    const scale = this.#allowed(this.scale * factor), box = this.outlines?.boxes[[...this.selected].at(-1)] ?? this.marker;
    if (!about && box) return this.#look((box[1] + box[3]) / 2, (box[0] + box[2]) / 2, scale);
    const { x, y } = about ?? this.centre, shrink = this.scale / scale;
    this.#look(x + (this.centre.x - x) * shrink, y + (this.centre.y - y) * shrink, scale);
  }

  // Brings a box into view; with `closely`, large enough to judge.
  reveal([top, left, bottom, right], closely = false) {
    const { clientWidth, clientHeight } = this.frame, [x, y, width, height] = this.onScreen([top, left, bottom, right]);
    const close = Math.min(clientWidth, clientHeight) / Math.max(4 * (bottom - top), 4 * (right - left), 60);
    if (!closely && x >= 0 && y >= 0 && x + width <= clientWidth && y + height <= clientHeight) return this.draw();
    this.#look((left + right) / 2, (top + bottom) / 2, closely ? close : this.scale);
  }

  // A box of the picture as x, y, width and height in the frame.
  onScreen([top, left, bottom, right]) {
    const { scale, centre, frame } = this;
    return [(left - centre.x) * scale + frame.clientWidth / 2, (top - centre.y) * scale + frame.clientHeight / 2,
            (right - left) * scale, (bottom - top) * scale];
  }

  objectAt({ x, y }) {
    return this.outlines?.near(x, y, 6 / this.scale) ?? -1;
  }

  // The smallest dropped candidate around a point, as its reason and box.
  droppedAt({ x, y }) {
    const slack = 3 / this.scale, area = ({ box }) => (box[2] - box[0]) * (box[3] - box[1]);
    return (this.shows.dropped && this.outlines?.dropped || [])
      .flatMap(([reason, boxes]) => boxes.map((box) => ({ reason, box })))
      .filter(({ box }) => y > box[0] - slack && x > box[1] - slack && y < box[2] + slack && x < box[3] + slack)
      .sort((one, other) => area(one) - area(other))[0];
  }

  draw() {
    this.scheduled ||= requestAnimationFrame(() => {
      this.scheduled = 0;
      this.#paint();
    });
  }

  #allowed(scale) {
    return clamp(scale, this.fittingScale, Math.max(Viewer.MOST_SCALE, this.fittingScale));
  }

  #look(x, y, scale) {
    if (!this.width) return;
    this.scale = this.#allowed(scale);
    this.fitted = this.scale <= this.fittingScale;
    const within = (value, length, frame) => {
      const half = Math.min(frame / this.scale || 0, length) / 2;
      return clamp(value, half, length - half);
    };
    this.centre = { x: within(x, this.width, this.frame.clientWidth), y: within(y, this.height, this.frame.clientHeight) };
    // While the whole picture is in view, a finger scrolls the page.
    this.frame.style.touchAction = this.fitted ? "pan-y" : "none";
    this.onmove();
    this.draw();
  }

  #pointAt({ clientX, clientY }) {
    const { left, top } = this.canvas.getBoundingClientRect(), [x, y] = this.onScreen([0, 0, 0, 0]);
    return { x: (clientX - left - x) / this.scale, y: (clientY - top - y) / this.scale };
  }

  #listen() {
    const { canvas, frame } = this, pointers = new Map();
    let drag = null;
    const spread = () => {
      const [one, other] = pointers.values();
      return Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY);
    };
    canvas.onpointerdown = (event) => {
      if (!this.scale) return;
      pointers.set(event.pointerId, event);
      canvas.setPointerCapture(event.pointerId);
      drag = { event, from: this.#pointAt(event), boxing: !event.button && this.dragsBox(event), moved: pointers.size > 1 };
    };
    canvas.onpointermove = (event) => {
      if (!this.scale) return;
      const point = this.#pointAt(event);
      if (!pointers.has(event.pointerId)) return this.onpoint(point);
      if (pointers.size > 1) {
        const before = spread();
        pointers.set(event.pointerId, event);
        return this.zoom(spread() / before, drag.from);
      }
      pointers.set(event.pointerId, event);
      drag.moved ||= Math.hypot(event.clientX - drag.event.clientX, event.clientY - drag.event.clientY) > 4;
      if (!drag.moved) return;
      const { x, y } = drag.from;
      if (!drag.boxing) return this.#look(this.centre.x + x - point.x, this.centre.y + y - point.y, this.scale);
      this.dragged = [Math.max(0, Math.floor(Math.min(y, point.y))), Math.max(0, Math.floor(Math.min(x, point.x))),
                      Math.min(this.height, Math.ceil(Math.max(y, point.y))), Math.min(this.width, Math.ceil(Math.max(x, point.x)))];
      this.draw();
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => {
      if (!pointers.delete(event.pointerId)) return;
      const box = this.dragged, finished = event.type === "pointerup" && !event.button;
      this.dragged = null;
      if (finished && !drag.moved) this.onpick(drag.from, event);
      else if (finished && box && box[2] > box[0] && box[3] > box[1]) this.onbox(box, event);
      this.draw();
    };
    canvas.onpointerleave = (event) => event.pointerType === "mouse" && this.onpoint(null);
    frame.addEventListener("wheel", (event) => {
      // In a page that scrolls, the wheel zooms only once the picture has been clicked.
      const scrolls = document.documentElement.scrollHeight > innerHeight;
      if (!this.scale || (scrolls && !event.ctrlKey && document.activeElement !== frame)) return;
      event.preventDefault();
      this.zoom(Math.exp(-clamp(event.deltaY * (event.ctrlKey || event.deltaMode ? 8 : 1), -150, 150) / 400), this.#pointAt(event));
    }, { passive: false });
  }

  #paint() {
    const { canvas, frame, scale, outlines } = this, ratio = devicePixelRatio;
    if (!scale || !frame.clientWidth) return;
    Object.assign(canvas, { width: frame.clientWidth * ratio, height: frame.clientHeight * ratio });
    const context = canvas.getContext("2d"), [x, y] = this.onScreen([0, 0, 0, 0]);
    context.setTransform(scale * ratio, 0, 0, scale * ratio, x * ratio, y * ratio);
    if (this.image) {
      const { naturalWidth, naturalHeight } = this.image;
      context.imageSmoothingEnabled = scale * this.width / naturalWidth < 4 || naturalWidth < this.width;
      // An annotated picture may have a legend below it, so the height follows from the width.
      context.drawImage(this.image, 0, 0, this.width, naturalHeight * this.width / naturalWidth);
    }
    const visible = [];
    if (outlines && this.shows.outlines) {
      outlines.boxes.forEach((box, object) => {
        const [left, top, width, height] = this.onScreen(box);
        if (left < frame.clientWidth && top < frame.clientHeight && left + width > 0 && top + height > 0) visible.push(object);
      });
    }
    context.lineCap = "square";
    for (const object of visible) this.#outline(context, object);
    for (const object of [...this.selected, this.hovered]) if (outlines?.boxes[object]) this.#highlight(context, object);
    context.setTransform(ratio, 0, 0, ratio, 0, 0);
    context.lineCap = "butt";
    if (visible.length <= Viewer.MOST_CAPTIONS) this.#caption(context, visible);
    for (const [, boxes] of this.shows.dropped && outlines?.dropped || []) {
      for (const box of boxes) this.strokeBox(context, box, "#fff", true);
    }
    this.overlay(context);
    for (const box of [this.marker, this.dragged]) if (box) this.strokeBox(context, box, "#fff");
  }

  // A light line on a dark one shows on any picture.
  strokeBox(context, box, colour, dashed = false) {
    const [x, y, width, height] = this.onScreen(box);
    for (const [strokeStyle, lineWidth, dashes] of [["#000a", dashed ? 1.5 : 4, []], [colour, dashed ? 1.5 : 2, dashed ? [4, 3] : []]]) {
      Object.assign(context, { strokeStyle, lineWidth }).setLineDash(dashes);
      context.strokeRect(x - 2, y - 2, width + 4, height + 4);
    }
    context.setLineDash([]);
  }

  // In the app, a picture may arrive a moment before the classes of its fit.
  #style(object) {
    return this.styles[this.outlines.classes[object]] ?? this.styles[0];
  }

  #outline(context, object) {
    const [top, left, bottom, right] = this.outlines.boxes[object], size = Math.max(bottom - top, right - left) * this.scale;
    context.strokeStyle = this.#style(object).colour;
    context.lineWidth = clamp(size / 28, 1, 2.25) / this.scale;
    if (size < Viewer.SMALLEST_OUTLINED) context.strokeRect(left, top, right - left, bottom - top);
    else context.stroke(this.outlines.path(object));
  }

  #highlight(context, object) {
    const { colour } = this.#style(object);
    context.fillStyle = `${colour}55`;
    context.fill(this.outlines.area(object));
    for (const [strokeStyle, width] of this.selected.has(object) ? [["#000", 5], ["#fff", 2.5]] : [[colour, 2.5]]) {
      Object.assign(context, { strokeStyle, lineWidth: width / this.scale }).stroke(this.outlines.path(object));
    }
  }

  // An object's class goes below it and its number at its upper right, unless that covers another object or caption.
  #caption(context, visible) {
    const { outlines, scale } = this, [originX, originY] = this.onScreen([0, 0, 0, 0]), height = 15;
    this.captions = [];
    Object.assign(context, { font: "600 11px system-ui, sans-serif", textBaseline: "middle" });
    const covers = (object, x, y, width) => {
      for (let down = -1; down <= height + 1; down += 4) {
        for (let across = -1; across <= width + 2; across += 4) {
          const under = outlines.at((x + across - originX) / scale, (y + down - originY) / scale);
          if (under >= 0 && under !== object) return true;
        }
      }
      return this.captions.some((other) => x < other.x + other.width && other.x < x + width && Math.abs(y - other.y) < height);
    };
    const write = (object, text, { colour, ink }, place) => {
      const width = context.measureText(text).width + 8, [x, y] = place(width);
      if (covers(object, x, y, width)) return false;
      this.captions.push({ object, text, x, y, width, height });
      context.fillStyle = colour;
      context.beginPath();
      context.roundRect(x, y, width, height, 4);
      context.fill();
      context.fillStyle = ink;
      context.fillText(text, x + 4, y + height / 2 + 0.5);
      return true;
    };
    const boxes = visible.map((object) => [object, ...this.onScreen(outlines.boxes[object])]);
    for (const [object, x, y, width, tall] of boxes.filter((box) => Math.max(box[3], box[4]) >= 1.5 * height)) {
      const style = this.#style(object), below = (own) => [x + (width - own) / 2, y + tall + 3];
      const inside = (own) => [x + (width - own) / 2, y + tall * 0.8 - height];
      const texts = [style.name.slice(0, 24), String(style.number)].filter(Boolean);
      const isLarge = Math.min(width, tall) >= 5 * height;
      texts.some((text) => write(object, text, style, below) || (isLarge && write(object, text, style, inside)));
    }
    for (const [object, x, y, width] of boxes.filter((box) => Math.max(box[3], box[4]) >= 3 * height)) {
      write(object, String(outlines.numbers[object]), { colour: "#000a", ink: "#fff" }, () => [x + width + 1, y - height / 2]);
    }
  }
}

// Lists pictures as buttons. The choice is kept in the address, so that Back and Reload return to it.
class PictureList {
  static PAGE = 200; // buttons made at a time

  constructor(list, choose) {
    Object.assign(this, { list, choose, pictures: [] });
    this.watcher = new IntersectionObserver((entries) => entries.at(-1).isIntersecting && this.#extend(), { root: list });
    list.onkeydown = (event) => {
      const step = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key];
      if (!step) return;
      event.preventDefault();
      event.stopPropagation();
      this.step(step);
      list.querySelector("[aria-current=true]").focus();
    };
  }

  // Each picture has an `index`, a `name`, a `doubt` and perhaps a `count`.
  set(pictures) {
    const { scrollTop, childElementCount } = this.list;
    this.pictures = pictures;
    this.list.replaceChildren();
    this.#extend(childElementCount);
    this.list.scrollTop = scrollTop;
  }

  get remembered() {
    const index = new URLSearchParams(location.hash.slice(1)).get("picture");
    return this.pictures.find((picture) => String(picture.index) === index) ?? this.pictures[0];
  }

  step(by) {
    const position = this.pictures.findIndex((picture) => picture.index === this.current);
    this.choose(this.pictures[clamp(position + by, 0, this.pictures.length - 1)]);
  }

  mark(index, remember = true) {
    this.current = index;
    if (remember) history.replaceState(null, "", `#picture=${index}`);
    const position = this.pictures.findIndex((picture) => picture.index === index), { list } = this;
    if (position >= list.childElementCount) this.#extend(position + 1 - list.childElementCount);
    [...list.children].forEach((button, at) => this.#setCurrent(button, at === position));
    // scrollIntoView would scroll the page too.
    const { offsetTop, offsetLeft, offsetHeight, offsetWidth } = list.children[position];
    list.scrollTo(clamp(list.scrollLeft, offsetLeft + offsetWidth - list.clientWidth, offsetLeft),
                  clamp(list.scrollTop, offsetTop + offsetHeight - list.clientHeight, offsetTop));
  }

  #setCurrent(button, isCurrent) {
    Object.assign(button, { ariaCurrent: isCurrent, tabIndex: isCurrent ? 0 : -1 });
  }

  #extend(count = 0) {
    const first = this.list.childElementCount;
    for (const picture of this.pictures.slice(first, first + Math.max(count, PictureList.PAGE))) {
      const button = element("button", { title: picture.name, onclick: () => this.choose(picture) },
        element("span", { className: "name" }, picture.name),
        element("span", { className: "count" }, picture.count?.toLocaleString("en") ?? ""));
      if (picture.doubt) button.append(element("small", { className: "doubt", title: picture.doubt }, picture.doubt));
      this.#setCurrent(button, picture.index === this.current);
      this.list.append(button);
    }
    this.watcher.disconnect();
    if (this.list.childElementCount < this.pictures.length) this.watcher.observe(this.list.lastChild);
  }
}
