// What has been chosen, and keeping the map and the panel in step with it and with the server.

import { showCount, showLayers, showPixel, showState } from "./panel.js";
import { byId, count, say } from "./text.js";
import { View } from "./view.js";

const OVERLAYS = { scenes: "scene", changes: "tile", pending: "block" };
const POLL_MILLISECONDS = 2000;

// With no release chosen, the page follows the served one.
const chosen = { ...inAddress(), point: null };
let view, layer, shown = null;
let queue = Promise.resolve();

function inAddress() {
  const [layer, release] = location.hash.slice(1).split("@");
  return { layer, release: Number(release) || null };
}

async function ask(path) {
  const reply = await fetch(`-/layers/${path}`);
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

// One at a time, so that a slow answer never replaces a later one.
function perform(task) {
  queue = queue.then(task).then(
    () => say("notice", ""),
    (error) => say("notice", `The server did not answer: ${error.message}`),
  );
  return queue;
}

async function refresh() {
  const layers = await ask("");
  layer = layers.find((one) => one.name === chosen.layer) ?? layers.find((one) => one.release) ?? layers[0];
  if (!layer.releases.some((one) => one.release === chosen.release)) chosen.release = null;
  const release = chosen.release ?? layer.release;
  const path = release && `${layer.name}@${release}`;
  // A project that is restored or built again uses its release numbers again.
  const releasedAt = layer.releases.find((one) => one.release === release)?.released_at;
  const isNew = path !== (shown?.path ?? null) || releasedAt !== shown?.releasedAt;
  if (isNew) {
    const next = path && { ...(await ask(path)), path, releasedAt };
    if (next?.name !== shown?.name || next?.grid !== shown?.grid) chosen.point = null;
    view.show((shown = next));
    history.replaceState(null, "", `#${chosen.release ? path : layer.name}`);
  }
  showLayers(layers, layer.name);
  showState(layer, shown);
  await Promise.all(isNew ? [explain(), ...Object.keys(OVERLAYS).map(overlay)] : [overlay("pending")]);
}

async function overlay(name) {
  const features = shown && byId(name).checked ? await ask(`${shown.path}/${name}`) : null;
  view.draw(name, features);
  showCount(name, features ? count(features.count, OVERLAYS[name]) : "");
}

async function explain() {
  const point = shown && chosen.point;
  view.mark(point);
  const zoom = shown?.vector_layers ? `&z=${view.zoom}` : "";
  const found = point && (await ask(`${shown.path}/explain?x=${point.lng}&y=${point.lat}${zoom}`));
  view.select(found?.histories?.map((one) => one.feature) ?? []);
  showPixel(found, shown);
}

function step(by) {
  const numbers = layer.releases.map((one) => one.release);
  const next = numbers[numbers.indexOf(shown.release) + by] ?? shown.release;
  chosen.release = next === layer.release ? null : next;
  return refresh();
}

async function start() {
  if (!window.maplibregl) {
    throw new Error("MapLibre GL JS did not load. Without the internet, give `serve` --maplibre FOLDER.");
  }
  view = new View((point) => perform(() => ((chosen.point = point), explain())));
  await view.ready;
  byId("layer").onchange = ({ target }) => {
    Object.assign(chosen, { layer: target.value, release: null });
    perform(refresh);
  };
  window.onhashchange = () => (Object.assign(chosen, inAddress()), perform(refresh));
  byId("earlier").onclick = () => perform(() => step(-1));
  byId("later").onclick = () => perform(() => step(1));
  for (const name of Object.keys(OVERLAYS)) byId(name).onchange = () => perform(() => overlay(name));
  const poll = () => perform(refresh).then(() => setTimeout(poll, POLL_MILLISECONDS));
  poll();
}

start().catch((error) => say("notice", error.message.startsWith("{") ? "The map needs WebGL." : error.message));
