// Holds the user's choice of layer, period, release and point, and keeps the map and the side panel up to
// date with that choice and with the server.

import { showCount, showLayers, showPeriods, showPixel, showState } from "./panel.js";
import { byId, count, setText } from "./text.js";
import { View } from "./view.js";

// Each overlay's name, and the noun for what it counts.
const OVERLAYS = { scenes: "scene", changes: "tile", pending: "block" };
const POLL_MILLISECONDS = 2000;

// While no release is chosen, the page follows the served release, and likewise the newest period.
const chosen = { ...choiceFromUrl(), point: null };
// `layer` is the server's state of the chosen layer or period, and `shown` describes the release on
// the map.
let view, layer, shown = null;
let queue = Promise.resolve();

// Read the choice from the URL's fragment, which is LAYER or LAYER.PERIOD, and optionally @RELEASE.
function choiceFromUrl() {
  const [name, release] = location.hash.slice(1).split("@");
  const [layer, period] = name.split(".");
  return { layer, period, release: Number(release) || null };
}

async function fetchJson(path) {
  const response = await fetch(`-/layers/${path}`);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// Run the tasks one at a time, so that a slow response never overwrites a later one.
function enqueue(task) {
  queue = queue.then(task).then(
    () => setText("notice", ""),
    (error) => setText("notice", `The server did not answer: ${error.message}`),
  );
  return queue;
}

// Fetch the state of the layers, and redraw the map if it should now show another release.
async function refresh() {
  const layers = await fetchJson("");
  const whole = layers.find(({ name }) => name === chosen.layer) ?? layers.find(({ release }) => release) ?? layers[0];
  const period = whole.periods.includes(chosen.period) ? chosen.period : whole.periods.at(-1);
  layer = period ? await fetchJson(`${whole.name}.${period}/state`) : whole;
  if (!layer.releases.some((kept) => kept.release === chosen.release)) chosen.release = null;
  const release = chosen.release ?? layer.release;
  const path = release && `${layer.name}@${release}`;
  // Compare the time too, because a restored or rebuilt project reuses its release numbers.
  const releasedAt = layer.releases.find((kept) => kept.release === release)?.released_at;
  const isNew = path !== (shown?.path ?? null) || releasedAt !== shown?.releasedAt;
  if (isNew) {
    const next = path && { ...(await fetchJson(path)), name: whole.name, path, releasedAt };
    if (next?.name !== shown?.name || next?.grid !== shown?.grid) chosen.point = null;
    view.show((shown = next));
    history.replaceState(null, "", `#${chosen.release ? path : layer.name}`);
  }
  showLayers(layers, whole.name);
  showPeriods(whole.periods, period);
  showState(layer, shown);
  await Promise.all(isNew ? [explain(), ...Object.keys(OVERLAYS).map(updateOverlay)] : [updateOverlay("pending")]);
}

// Draw an overlay if its box is ticked, and clear it otherwise.
async function updateOverlay(name) {
  const features = shown && byId(name).checked ? await fetchJson(`${shown.path}/${name}`) : null;
  view.draw(name, features);
  showCount(name, features ? count(features.count, OVERLAYS[name]) : "");
}

// Mark the chosen point, and show its sources in the side panel.
async function explain() {
  const point = shown && chosen.point;
  view.mark(point);
  const zoom = shown?.vector_layers ? `&z=${view.zoom}` : "";
  const explanation = point && (await fetchJson(`${shown.path}/explain?x=${point.lng}&y=${point.lat}${zoom}`));
  view.select(explanation?.histories?.map(({ feature }) => feature) ?? []);
  showPixel(explanation, shown);
}

// Show the previous release (-1) or the next one (1).
function step(offset) {
  const numbers = layer.releases.map((kept) => kept.release);
  const next = numbers[numbers.indexOf(shown.release) + offset] ?? shown.release;
  chosen.release = next === layer.release ? null : next;
  return refresh();
}

async function start() {
  if (!window.maplibregl) {
    throw new Error("MapLibre GL JS did not load. Without internet access, run `geo-assets serve --maplibre FOLDER`.");
  }
  view = new View((point) => enqueue(() => ((chosen.point = point), explain())));
  await view.ready;
  byId("layer").onchange = ({ target }) => {
    Object.assign(chosen, { layer: target.value, period: null, release: null });
    enqueue(refresh);
  };
  byId("period").oninput = ({ target }) => {
    Object.assign(chosen, { period: layer.periods[target.value], release: null });
    setText("period-name", chosen.period);
    // Dragging the slider passes many periods, and only the one that it has reached is drawn.
    enqueue(() => shown?.period === chosen.period || refresh());
  };
  window.onhashchange = () => (Object.assign(chosen, choiceFromUrl()), enqueue(refresh));
  byId("earlier").onclick = () => enqueue(() => step(-1));
  byId("later").onclick = () => enqueue(() => step(1));
  for (const name of Object.keys(OVERLAYS)) byId(name).onchange = () => enqueue(() => updateOverlay(name));
  const poll = () => enqueue(refresh).then(() => setTimeout(poll, POLL_MILLISECONDS));
  poll();
}

// MapLibre reports a missing WebGL context with a message in JSON.
start().catch((error) => setText("notice", error.message.startsWith("{") ? "The map needs WebGL." : error.message));
