// Fills the side panel with the layers, the periods, the releases and the legend.

import { coloursOf } from "./styles.js";
import { badge, byId, count, definitions, element, formatAge, formatDecision, formatTime, setOptions, setText, swatch } from "./text.js";

export function showLayers(layers, chosen) {
  setOptions("layer", layers.map(({ name, staged }) => [staged ? `${name} (staged)` : name, name]), chosen);
}

// Show the time slider, if the layer has periods.
export function showPeriods({ periods, staged_periods }, chosen) {
  byId("time").hidden = !periods.length;
  const slider = byId("period");
  slider.max = periods.length - 1;
  if (!slider.matches(":active")) slider.value = periods.indexOf(chosen);
  slider.setAttribute("aria-valuetext", chosen ?? "");
  setText("period-name", chosen);
  const [first, last] = byId("period-ends").children;
  [first.textContent, last.textContent] = [periods[0], periods.at(-1)];
  slider.title = staged_periods.length ? `Staged: ${staged_periods.join(", ")}` : "";
}

function nameOf({ release, review }, layer) {
  const state = release === layer.release ? "served" : review === "approved" ? null : review;
  return `Release ${release}${state ? ` (${state})` : ""}`;
}

let stateShown;

// Show the layer's badges, and the facts of the release that is on the map.
export function showState(layer, shown, before, basemap) {
  const freshness = layer.fresh ? badge("Fresh", "good") : badge("Older than max_age", "warn");
  const badges = [
    layer.release ? freshness : badge("Not served yet", "warn"),
    layer.pending > 0 && badge(`${layer.pending.toLocaleString("en")} pending`, "warn"),
    layer.held && badge(`Held at release ${layer.release}`, "warn"),
  ];
  byId("badges").replaceChildren(...badges.filter(Boolean));

  const releases = layer.releases.toReversed().map((kept) => [nameOf(kept, layer), kept.release]);
  setOptions("release", releases.length ? releases : [["No release", 0]], shown?.release ?? 0);
  setOptions("compare", [["Nothing", 0], ...releases.filter(([, number]) => number !== shown?.release)], before?.release ?? 0);
  const index = layer.releases.findIndex((kept) => kept.release === shown?.release);
  byId("earlier").disabled = index < 1;
  byId("later").disabled = index < 0 || index === layer.releases.length - 1;
  setText("left-name", before && nameOf(before, layer));
  setText("right-name", shown && nameOf(shown, layer));
  const number = shown && shown.release !== layer.release ? `@${shown.release}` : "";
  byId("tilejson").href = `${layer.name.replace(".", "/")}${number}.json`;
  byId("basemap-row").hidden = !(document.body.dataset.basemap && shown?.is_mercator);
  byId("basemap").checked = basemap;

  const age = shown?.watermark && formatAge((Date.now() - Date.parse(shown.watermark)) / 1000);
  const facts = shown && {
    Released: formatTime(shown.released_at),
    Watermark: formatTime(shown.watermark),
    Age: age,
    Tiles: `${count(shown.tiles, `${shown.format} tile`)}, zooms ${shown.minzoom} to ${shown.maxzoom}`,
    Grid: !shown.is_mercator && shown.grid,
    Decisions: shown.decisions.map(formatDecision).join("\n"),
  };
  // Replacing the elements at each poll would undo a selection of their text.
  if (stateShown === (stateShown = JSON.stringify([facts, shown?.id]))) return;
  byId("facts").replaceChildren(...definitions(facts ?? {}));
  byId("legend").replaceChildren(...legendOf(shown));
  byId("legend").hidden = !byId("legend").children.length;
}

function legendOf(shown) {
  const { legend, vector_layers: parts } = shown ?? {};
  if (parts?.length > 1) {
    const items = parts.map(({ id }, index) => element("li", "", swatch(coloursOf(shown, index)[0]), id));
    return [element("ul", "classes named", ...items)];
  }
  if (!legend) return [];
  const label = (value) => value.toLocaleString("en", { maximumSignificantDigits: 5 });
  const { kind, entries } = legend;
  if (kind === "classes") {
    return [element("ul", "classes", ...entries.map(([value, colour]) => element("li", "", swatch(colour), `${value}`)))];
  }
  const [low, high] = [entries[0][0], entries.at(-1)[0]];
  const stops = entries.map(([value, colour]) => `${colour} ${(100 * (value - low)) / (high - low || 1)}%`);
  const bar = element("div", "ramp");
  bar.style.background = `linear-gradient(to right, ${stops})`;
  return [bar, element("p", "ticks", ...[low, (low + high) / 2, high].map((value) => element("span", "", label(value))))];
}

let stackShown;

// List every layer with a box and a slider. `onChange` gets the opacities of the layers to draw.
export function showStack(layers, shown, others, opacities, onChange) {
  const signature = JSON.stringify([layers.map(({ name }) => name), shown?.name, shown?.grid, others.map(({ id }) => id)]);
  const rows = byId("stack");
  if (stackShown !== signature) {
    const focused = rows.contains(document.activeElement) && document.activeElement.ariaLabel;
    rows.replaceChildren(...layers.flatMap(({ name }) => stackRow(name, shown, others.find((other) => other.name === name))));
    [...rows.querySelectorAll("input")].find((input) => input.ariaLabel === focused)?.focus();
    stackShown = signature;
  }
  const inputs = [...rows.querySelectorAll(".overlay")].map((row) => [row.dataset.name, ...row.querySelectorAll("input")]);
  for (const [name, box, slider] of inputs) {
    box.checked = box.disabled || opacities.has(name);
    slider.disabled = !box.checked;
    if (!slider.matches(":active")) slider.value = 100 * (opacities.get(name) ?? (box.disabled ? 1 : 0.7));
  }
  rows.oninput = ({ target }) => {
    const drawn = inputs.filter(([, box, slider]) => box.checked && !(box.disabled && slider.value === "100"));
    onChange(new Map(drawn.map(([name, , slider]) => [name, slider.value / 100])), target.type === "checkbox");
  };
}

function stackRow(name, shown, other) {
  const input = (properties) => Object.assign(element("input"), properties);
  const box = input({ type: "checkbox", ariaLabel: `Show ${name}`, disabled: name === shown?.name });
  const slider = input({ type: "range", ariaLabel: `Opacity of ${name}`, step: 5 });
  const row = element("div", "overlay", element("label", "", box, element("span", "", name)), slider);
  row.dataset.name = name;
  if (other && other.grid !== shown?.grid) return [row, element("p", "quiet", `It is on another grid, ${other.grid}.`)];
  return [row, ...legendOf(other)];
}

export function showCount(overlay, text) {
  byId(overlay).parentElement.querySelector("output").value = text;
}
