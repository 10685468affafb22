// One sample in a contact sheet.
import { IGNORE, REMOVE, state } from "./state.js";
import { title } from "./teaching.js";

export function tile(sample, withClass = false) {
  const { place, label, thumbnail, was, confidence } = sample, found = state.overview.classes[sample.class];
  const made = element("div", { className: "tile", role: "option", ariaSelected: false, sample },
    element("img", { src: thumbnail, alt: place.image, draggable: false }));
  made.title = `${place.image}\nconfidence ${confidence.toFixed(2)}`;
  const isOut = [REMOVE, IGNORE].includes(label?.name);
  if (label?.name) made.append(element("span", { className: "tick", title: `Labelled ${label.name}` }, isOut ? "×" : "✓"));
  // Until the refit, a label may name another class than the one that its sample is in.
  const caption = label?.name && !isOut && label.name !== found?.name ? `→ ${label.name}` : was && !withClass ? `was ${was}` : "";
  if (caption) made.append(element("small", { title: caption }, caption));
  if (withClass && found) {
    made.style.borderColor = found.colour;
    made.append(element("small", { title: was ? `was ${was}` : "" }, title(found)));
  }
  return made;
}
