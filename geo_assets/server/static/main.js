// Holds the user's choices, and keeps the map and the side panel in step with them and with the server.

import { readAddress, writeAddress } from "./address.js";
import { describe, fetchJson } from "./api.js";
import { showPixel, showPixelStatus } from "./answer.js";
import { showCount, showLayers, showPeriods, showStack, showState } from "./panel.js";
import { goToArea, showComparison, showReview } from "./review.js";
import { byId, count, setText } from "./text.js";
import { View } from "./view.js";

// Each overlay's name, and the noun for what it counts.
const OVERLAYS = { scenes: "scene", changes: "tile", pending: "block" };
const POLL_MILLISECONDS = 2000;

// While no release is chosen, the page follows the served release, and likewise the newest period.
let chosen = readAddress();
// `layer` is the server's state of the chosen layer or period. `shown` describes the release on the
// map, and `before` the one that it is compared with.
let view, layer, shown = null, before = null;
let queue = Promise.resolve();
const notices = { link: "", server: "", tiles: "" };

function notify(changes) {
  setText("notice", Object.values(Object.assign(notices, changes)).filter(Boolean).join(" "));
}

// Run the tasks one at a time, so that a slow response never overwrites a later one.
function enqueue(task) {
  queue = queue.then(task).then(
    () => notify({ server: "" }),
    (error) => notify({ server: `The server did not answer: ${error.message}` }),
  );
  return queue;
}

// Apply a choice of the user's, as a step that Back undoes.
function choose(changes, isStep = true) {
  Object.assign(chosen, changes);
  notify({ link: "" });
  writeAddress(chosen, isStep);
  return enqueue(refresh);
}

// Fetch the state of a layer, or of its period if it has periods.
async function pyramidOf(whole, wanted) {
  const period = whole.periods.includes(wanted) ? wanted : (whole.staged_periods.at(-1) ?? whole.periods.at(-1));
  return { ...(period ? await fetchJson(`${whole.name}.${period}/state`) : whole), period };
}

// Find what the address names. Say so if it does not exist, and choose something else.
async function resolve(layers) {
  const asked = { ...chosen };
  const named = layers.find(({ name }) => name === asked.layer);
  const whole = named ?? layers.find(({ release, staged }) => release || staged) ?? layers[0];
  const state = await pyramidOf(whole, asked.period);
  if (["layer", "period", "release"].some((key) => asked[key] !== chosen[key])) return resolve(layers);
  const isKept = (number) => state.releases.some(({ release }) => release === number);
  if (asked.layer && !named) {
    notify({ link: `There is no layer “${asked.layer}”. This is ${whole.name}.` });
    Object.assign(chosen, { period: null, release: null, compare: null, camera: null, point: null });
  } else if (asked.period && asked.period !== state.period) {
    notify({ link: `${whole.name} has no period ${asked.period}. This is ${state.period ?? "the whole layer"}.` });
    Object.assign(chosen, { period: null, release: null, compare: null });
  }
  for (const key of ["release", "compare"]) {
    if (!chosen[key] || isKept(chosen[key])) continue;
    notify({ link: `Release ${chosen[key]} of ${state.name} has expired or does not exist, so it is not shown.` });
    chosen[key] = null;
  }
  chosen.layer = whole.name;
  // A reviewer stays with the release that was opened, even if another delivery arrives.
  if (state.staged && !chosen.release) Object.assign(chosen, { release: state.staged, period: state.period });
  return [whole, state];
}

// Describe the other layers that are ticked. Those on another grid cannot be drawn.
async function otherLayers(layers) {
  const ticked = layers.filter(({ name }) => name !== chosen.layer && chosen.opacities.has(name));
  const states = await Promise.all(ticked.map((whole) => pyramidOf(whole, layer.period)));
  return (await Promise.all(states.map((state) => describe(state, state.release ?? state.staged)))).filter(Boolean);
}

// Fetch the state of the layers, and redraw whatever should now be different.
async function refresh() {
  const layers = await fetchJson("");
  const [whole, state] = await resolve(layers);
  layer = state;
  const next = await describe(layer, chosen.release ?? layer.release ?? layer.releases.at(-1)?.release);
  const since = chosen.compare ?? (next?.review === "staged" ? layer.release : 0);
  const nextBefore = since === next?.release ? null : await describe(layer, since);
  const others = await otherLayers(layers);
  const isNew = next?.id !== shown?.id || nextBefore?.id !== before?.id;
  if (next && shown && next.grid !== shown.grid && chosen.camera === view.camera) await changeGrid(next);
  [shown, before] = [next, nextBefore];
  if (isNew) notify({ tiles: "" });

  view.show({ shown, before, others, opacities: chosen.opacities, basemap: chosen.basemap });
  if (shown && chosen.camera !== view.camera) view.moveTo(chosen.camera);
  else if (shown && !chosen.camera) view.frame();
  writeAddress(chosen, false);
  showLayers(layers, whole.name);
  showPeriods(whole, layer.period);
  showState(layer, shown, before, chosen.basemap);
  showStack(layers, shown, others, chosen.opacities, (opacities, isStep) => choose({ opacities }, isStep));
  showReview(layer, shown);
  await Promise.all([explain(), compare(), ...(isNew ? Object.keys(OVERLAYS) : ["pending"]).map(updateOverlay)]);
}

// Keep the same ground in view on another grid. If that grid does not have it, the layer is framed.
async function changeGrid(next) {
  const convert = async ([x, y], zoom) =>
    fetchJson(`${next.path}/camera?from=${shown.path}&x=${x}&y=${y}&z=${zoom}`).catch(() => null);
  const moved = chosen.camera && (await convert(chosen.camera.center, chosen.camera.zoom));
  chosen.camera = moved && { center: moved.slice(0, 2), zoom: moved[2] };
  chosen.point = (chosen.point && (await convert(chosen.point, 0))?.slice(0, 2)) ?? null;
}

// Draw an overlay if its box is ticked, and clear it otherwise.
async function updateOverlay(name) {
  const features = shown && byId(name).checked ? await fetchJson(`${shown.path}/${name}`) : null;
  view.draw(name, features);
  showCount(name, features ? count(features.count, OVERLAYS[name]) : "");
}

let compared = null;

async function compare() {
  const key = before && `${before.id} ${shown.id}`;
  if (key === compared) return;
  compared = null;
  showComparison(null, view);
  if (key) showComparison(await fetchJson(`${shown.path}/compare?since=${before.release}`), view);
  compared = key;
}

let explained;

// Mark the chosen point, and show its sources in the release that is on that side of the swipe.
async function explain() {
  const point = shown && chosen.point;
  const key = point && `${point} ${shown.id} ${before?.id}`;
  if (key === explained) return;
  explained = key;
  view.mark(point);
  view.select([]);
  showPixelStatus(point ? "Looking…" : "Click the map, or press Enter on it, to see where something came from.");
  if (!point) return;
  const release = view.isBefore(point) ? before : shown;
  const zoom = release.vector_layers ? `&z=${view.zoomOf(release)}` : "";
  try {
    const explanation = await fetchJson(`${release.path}/explain?x=${point[0]}&y=${point[1]}${zoom}`);
    view.select(explanation.answer?.features ?? []);
    showPixel(explanation, release);
  } catch (error) {
    showPixelStatus(`This point could not be explained. ${error.message}`, "failure");
  }
}

async function query(point) {
  explained = undefined;
  await choose({ point });
  const [panel, answer] = [document.querySelector("aside"), byId("answer")];
  const below = answer.getBoundingClientRect().top - panel.getBoundingClientRect().top;
  if (below < 0 || below > panel.clientHeight - 260) panel.scrollTop += below;
}

// Show the previous release (-1) or the next one (1).
function step(offset) {
  const numbers = layer.releases.map((kept) => kept.release);
  chooseRelease(numbers[numbers.indexOf(shown.release) + offset] ?? shown.release);
}

function chooseRelease(number) {
  choose({ release: number === layer.release && !layer.staged ? null : number, period: layer.period });
}

function listen() {
  const reset = { release: null, compare: null };
  byId("layer").onchange = ({ target }) => choose({ ...reset, layer: target.value, period: null });
  let isDragging = false;
  byId("period").oninput = ({ target }) => {
    setText("period-name", layer.periods[target.value]);
    choose({ ...reset, period: layer.periods[target.value] }, !isDragging);
    isDragging = true;
  };
  byId("period").onchange = () => (isDragging = false);
  byId("release").onchange = ({ target }) => chooseRelease(Number(target.value));
  byId("compare").onchange = ({ target }) => choose({ compare: Number(target.value) });
  byId("basemap").onchange = ({ target }) => choose({ basemap: target.checked });
  byId("earlier").onclick = () => step(-1);
  byId("later").onclick = () => step(1);
  byId("frame").onclick = () => view.frame();
  for (const name of Object.keys(OVERLAYS)) byId(name).onchange = () => enqueue(() => updateOverlay(name));
  window.onpopstate = () => ((chosen = readAddress()), notify({ link: "" }), enqueue(refresh));
  document.onkeydown = (event) => {
    const offset = { n: 1, p: -1 }[event.key.toLowerCase()];
    if (!offset || event.ctrlKey || event.metaKey || event.altKey) return;
    if (goToArea(offset)) event.preventDefault();
  };
}

async function start() {
  if (!window.maplibregl) {
    throw new Error("MapLibre GL JS did not load. Without internet access, run `geo-assets serve --maplibre FOLDER`.");
  }
  view = new View({
    onQuery: query,
    onMove: (camera) => ((chosen.camera = camera), writeAddress(chosen, false)),
    onFailure: (text) => notify({ tiles: text }),
  });
  await view.ready;
  listen();
  const poll = () => enqueue(refresh).then(() => setTimeout(poll, POLL_MILLISECONDS));
  poll();
}

// MapLibre reports a missing WebGL context with a message in JSON.
start().catch((error) => setText("notice", error.message.startsWith("{") ? "The map needs WebGL." : error.message));
