// What the user's actions mean as labels. A sample is {place, class, label}; a class is an entry of `overview.classes`.
import { IGNORE, REGION, REMOVE, complain, edit, get, state } from "./state.js";

export const title = ({ name, number }) => name || `Class ${number}`;
export const samePlace = (one, other) => one.image === other.image && one.row === other.row && one.col === other.col;
const named = (places, name) => places.map((place) => ({ ...place, name }));
export const plain = ({ name, image, row, col, box }) => ({ name, image, row, col, box });
const names = () => state.overview.names.map(([name]) => name);

// Names that were given a moment ago may not be in the overview yet.
const madeUp = new Map();

function unusedName(found) {
  const key = `${state.overview.fit} ${found?.number ?? Math.random()}`, taken = [...names(), ...madeUp.values()];
  for (let count = 0; !madeUp.has(key); count++) {
    const name = `group ${String.fromCharCode(65 + count % 26)}${Math.floor(count / 26) || ""}`;
    if (!taken.includes(name)) madeUp.set(key, name);
  }
  return madeUp.get(key);
}

// A class can only be named through its members, so one without a name gets labels on a few typical ones.
async function anchored(found, name, except = []) {
  if (found.name) return [];
  const places = await get("anchors", { number: found.number });
  return named(places.filter((place) => !except.some((sample) => samePlace(sample.place, place))), name);
}

// A run that was given a number of classes would search for another in place of one that is merged away.
function kAfter(change, allNames = names()) {
  const { k } = state.overview;
  return k === "auto" ? null : Math.max(1, k + change, new Set(allNames).size);
}

// The name as it is spelt already, or null if it cannot be one.
function checked(typed) {
  const name = typed.trim();
  if (![IGNORE, REMOVE, REGION].includes(name.toLowerCase())) {
    return names().find((known) => name.length > 2 && known.toLowerCase() === name.toLowerCase()) ?? (name || null);
  }
  complain(`“${name}” has its own meaning in a labels file, so it cannot name a class.`);
  return null;
}

// `from` is a class that must stay as it is: without a name of its own, the rest of it might follow the samples.
export function moveTo(samples, found, from = null) {
  const name = found.name || unusedName(found), put = named(samples.map((sample) => sample.place), name);
  const staying = from && !from.name && from.number !== found.number ? anchored(from, unusedName(from), samples) : [];
  edit(Promise.all([anchored(found, name, samples), staying]).then((anchors) => ({ put: [...anchors.flat(), ...put] })));
  return name;
}

export function moveToName(samples, typed) {
  const name = checked(typed);
  if (name) edit({ put: named(samples.map((sample) => sample.place), name), k: kAfter(0, [...names(), name]) });
  return name;
}

// The rest of the class needs a name too, or the new name would take all of it.
export function splitOff(samples, found) {
  const rest = found.name || unusedName(found), put = named(samples.map((sample) => sample.place), unusedName());
  edit(anchored({ ...found, name: "" }, rest, samples).then((anchors) => ({ put: [...anchors, ...put], k: kAfter(1) })));
  return rest;
}

// Giving a class the name of another merges the two.
export function nameClass(found, typed) {
  const name = checked(typed);
  if (!name || name === found.name) return null;
  const rename = found.name ? [[found.name, name]] : [], k = kAfter(names().includes(name) ? -1 : 0, []);
  edit(anchored(found, name).then((put) => ({ put, rename, k })));
  return name;
}

export function merge(found, target) {
  const name = target.name || found.name || unusedName(target), k = kAfter(-1, []);
  const rename = found.name ? [[found.name, name]] : [];
  edit(Promise.all([anchored(found, name), anchored(target, name)]).then((both) => ({ put: both.flat(), rename, k })));
  return name;
}

export function leaveOut(samples, name) {
  edit({ put: named(samples.map((sample) => sample.place), name) }, true);
}

export function takeBack(samples) {
  const drop = samples.filter(({ label }) => label).map(({ label }) => plain(label));
  edit({ drop }, drop.some(({ name }) => ["", IGNORE, REMOVE, REGION].includes(name)));
}
