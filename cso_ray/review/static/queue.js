// The screen that asks for the labels that would teach most, one sample at a time.
import { showIn } from "./pictures.js";
import { $, attempt, get, state } from "./state.js";
import { moveTo, samePlace, title } from "./teaching.js";
import { tile } from "./tiles.js";

const LENGTH = 12, MOST_ASKED = 500;
const viewer = new Viewer($("#queue .viewer"));
let samples = [], passed = [], asked = null, shownPlace = null;

const isPassed = ({ place }) => passed.some((other) => samePlace(other, place));
const suggestion = () => state.overview.classes[samples[0]?.class];

async function show() {
  const [sample] = samples, found = suggestion(), isNamed = Boolean(found?.number && found.name);
  $("#upcoming").replaceChildren(...samples.map((own, position) => Object.assign(tile(own, true), {
    ariaSelected: !position, onclick: () => queue.step(position),
  })));
  $("#question").replaceChildren(...!sample ? ["There is nothing left to ask."]
    : isNamed ? ["Is this ", Object.assign(badge(found), { textContent: title(found) }), "?"] : ["What is this?"]);
  $("#confirm").firstChild.textContent = isNamed ? "Yes " : "Name it ";
  $("#confirm").disabled = $("#skip").disabled = !sample;
  queue.onselect();
  if (!sample) return;
  const isSame = shownPlace && samePlace(shownPlace, sample.place);
  if (!await showIn(viewer, sample.place.image, isSame)) return;
  shownPlace = sample.place;
  if (!sample.box) return;
  viewer.marker = sample.box;
  if (isSame) viewer.draw(); else viewer.reveal(sample.box, true);
}

// Outlines would hide the sample's edge, and show the classes of its neighbours as if they were known.
viewer.shows.outlines = false;
$("#skip").onclick = () => queue.done();
$("#confirm").onclick = () => {
  if (!suggestion()?.number || !suggestion().name) return queue.onname();
  moveTo(queue.selection(), suggestion());
  queue.done();
};

export const queue = {
  // The sample in view stays, with its new class, so that an answer never goes to one that the user has not seen.
  async refresh() {
    if (state.overview.pending && samples.length) return;
    const own = (asked = {}), fresh = await get("queue", { count: Math.min(LENGTH + passed.length, MOST_ASKED) });
    const [seen] = samples, data = seen && await get("picture", { name: seen.place.image });
    if (own !== asked) return;
    if (seen !== samples[0]) return queue.refresh();
    const outlines = data?.outlines && await Outlines.decode(data.outlines, data.size[1]);
    const now = outlines ? outlines.classes[outlines.at(seen.place.col, seen.place.row)] : data?.class;
    const first = seen === samples[0] && now !== undefined ? [{ ...seen, class: now }] : [];
    samples = [...first, ...fresh.filter((sample) => !isPassed(sample) && !first.some(({ place }) => samePlace(place, sample.place)))].slice(0, LENGTH);
    await show();
  },
  selection: () => samples.slice(0, 1),
  selectAll() {},
  step(by) {
    samples.push(...samples.splice(0, (by + samples.length) % samples.length));
    attempt(show);
  },
  turn: (by) => queue.step(by),
  done() {
    passed = [...passed, samples.shift().place].slice(LENGTH - MOST_ASKED);
    attempt(samples.length ? show : queue.refresh);
  },
};
