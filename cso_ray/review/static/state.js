// The server's view of the result, and the ways to change it. Every edit is in labels.csv before it is shown.

export const $ = (selector) => document.querySelector(selector);
export const IGNORE = "ignore", REMOVE = "remove", REGION = "region";
export const state = { overview: null, busy: 0, refitting: false, edits: [], onchange: async () => {}, onbusy: () => {} };

const GONE = "The app has ended. Your labels are saved; run cso-ray review again to go on.";

async function request(address, options) {
  const response = await fetch(`api/${address}`, options).catch(() => Promise.reject(new Error(GONE)));
  if (response.ok) return response.json();
  const fallback = response.status === 403 ? GONE : "The app has failed; its terminal shows why. Your labels are saved.";
  throw new Error(await response.json().then((answer) => answer.error, () => fallback));
}

export const get = (name, query = {}) => request(`${name}?${new URLSearchParams(query)}`);
const post = (name, body = {}) => request(name, { method: "POST", body: JSON.stringify(body) });

export function complain(message) {
  Object.assign($("#problem"), { textContent: message, hidden: !message });
}

// Counts work under way, and shows its failure.
export async function attempt(work) {
  state.onbusy(++state.busy);
  try {
    return await work();
  } catch (error) {
    complain(error.message);
  } finally {
    state.onbusy(--state.busy);
  }
}

let loads = 0;
export async function load() {
  const own = ++loads, overview = await get("overview");
  if (own !== loads || (overview.version === state.overview?.version)) return;
  state.overview = overview;
  await state.onchange();
}

// Asks for one refit at a time; edits made meanwhile share the next.
let wanted = false;
export function refit() {
  wanted = true;
  if (state.refitting) return;
  state.refitting = true;
  attempt(async () => {
    try {
      while (wanted) {
        wanted = false;
        await post("refit");
        await load();
      }
    } finally {
      state.refitting = false;
    }
  });
}

// Edits are sent in the order in which they were made, however quickly.
let last = Promise.resolve();
function inTurn(work, mustRefit) {
  const earlier = last;
  return (last = attempt(async () => {
    await earlier;
    await work();
    complain("");
    if (mustRefit || $("#automatic").checked) refit();
    attempt(load);
  }));
}

// `change` gives {put, drop, rename, k}. An outline can only be added or taken away by a refit.
export function edit(change, mustRefit = false) {
  return inTurn(async () => state.edits.push((await post("edit", await change)).edit), mustRefit);
}

export function undo() {
  return inTurn(async () => {
    if (!state.edits.length) return;
    await post("undo", { edit: state.edits.at(-1) });
    state.edits.pop();
  });
}

// Another tab, an editor or a rerun may change the result.
let told = 0;
export async function poll() {
  try {
    const { version, saved, messages } = await get("status");
    if ($("#problem").textContent === GONE) complain("");
    if (messages.length > told) complain(messages.slice(told).join(" "));
    told = messages.length;
    if (state.busy || !state.overview) return;
    state.overview.saved = saved;
    state.onbusy();
    if (version === state.overview.version) return;
    await attempt(load);
    if (state.overview.pending && $("#automatic").checked) refit();
  } catch (error) {
    complain(error.message);
  }
}
