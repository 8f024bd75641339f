// Fills the side panel: the list of layers, the layer's state, and the sources of a clicked pixel.

import { featureCards } from "./features.js";
import { badge, byId, count, definitions, element, formatAge, formatTime, setText } from "./text.js";

export function showLayers(layers, chosen) {
  const select = byId("layer");
  if ([...select.options].map(({ value }) => value).join() !== layers.map(({ name }) => name).join()) {
    select.replaceChildren(...layers.map(({ name }) => new Option(name, name)));
  }
  select.value = chosen;
}

// Show the time slider, if the layer has periods.
export function showPeriods(periods, chosen) {
  byId("time").hidden = !periods.length;
  const slider = byId("period");
  slider.max = periods.length - 1;
  if (!slider.matches(":active")) slider.value = periods.indexOf(chosen);
  slider.setAttribute("aria-valuetext", chosen ?? "");
  setText("period-name", chosen);
  const [first, last] = byId("period-ends").children;
  [first.textContent, last.textContent] = [periods[0], periods.at(-1)];
}

// Show the layer's badges and facts, and the release that is on the map.
export function showState(layer, shown) {
  const freshness = layer.fresh ? badge("Fresh", "good") : badge("Older than max_age", "warn");
  const badges = [
    layer.watermark ? freshness : badge("Not released yet", "warn"),
    layer.pending > 0 && badge(`${layer.pending.toLocaleString("en")} pending`, "warn"),
    layer.held && badge(`Held at release ${layer.release}`, "warn"),
  ];
  byId("badges").replaceChildren(...badges.filter(Boolean));
  byId("facts").replaceChildren(
    ...definitions({
      Watermark: formatTime(layer.watermark),
      Age: layer.watermark && formatAge(layer.age_seconds),
      Tiles: shown && `${shown.style}, ${shown.format}, zooms ${shown.minzoom} to ${shown.maxzoom}`,
      Grid: shown && !shown.is_mercator && shown.grid,
    }),
  );

  const index = layer.releases.findIndex((kept) => kept.release === shown?.release);
  const release = layer.releases[index];
  const served = shown?.release === layer.release ? " (served)" : "";
  byId("release").textContent = shown ? `Release ${shown.release}${served}` : "None";
  setText("released", release && `${formatTime(release.released_at)} · ${count(release.tiles, "tile")}`);
  byId("earlier").disabled = index < 1;
  byId("later").disabled = index < 0 || index === layer.releases.length - 1;
  byId("tilejson").href = `${layer.name.replace(".", "/")}.json`;
  setText("credit", shown?.attribution);
}

export function showCount(overlay, text) {
  byId(overlay).parentElement.querySelector("output").value = text;
}

// Show the server's explanation of a point, or a hint if no point is chosen.
export function showPixel(explanation, shown) {
  if (!explanation) {
    byId("pixel").replaceChildren(element("p", "quiet", "Click the map to see where something came from."));
    return;
  }
  const { point, answer } = explanation;
  const place = point && element("p", "", point.map((degrees) => degrees.toFixed(6)).join(", "));
  const empty = !answer?.sources.some((source) => source.used);
  const nothing = shown.vector_layers ? "No feature is drawn here." : "No scene supplied this pixel.";
  const parts = [place, empty && element("p", "quiet", nothing)];
  if (answer) {
    const facts = {
      Tile: answer.tile,
      Built: `${formatTime(answer.built_at)} by ${answer.actor}`,
      Recipe: element("code", "", answer.recipe_version.slice(0, 16)),
    };
    const cards = answer.features
      ? featureCards(answer, explanation.histories)
      : inDisplayOrder(answer.sources).map(sourceCard);
    parts.push(element("ol", "", ...cards), element("dl", "", ...definitions(facts)));
  }
  byId("pixel").replaceChildren(...parts.filter(Boolean));
}

// Order the sources for display: used scenes, unused scenes, then references, each group topmost
// first. Every scene is followed by the records that it was made from.
function inDisplayOrder(sources) {
  const families = [];
  for (const source of sources) {
    if (source.via) families[0].push(source);
    else families.unshift([source]);
  }
  const rank = ([head]) => (head.used ? 0 : head.role === "primary" ? 1 : 2);
  return families.sort((a, b) => rank(a) - rank(b)).flat();
}

function sourceCard(source) {
  const unusedBadge = badge(source.role === "primary" ? (source.state ?? "not used") : "reference");
  const usedBadge = badge(source.weight == null ? "used" : `used, ${Math.round(100 * source.weight)}%`, "good");
  const { gain, offset } = source.balance ?? {};
  const item = element(
    "li",
    [source.used && "used", source.via && "ancestor"].filter(Boolean).join(" "),
    element("p", "", element("strong", "", source.name), source.used ? usedBadge : unusedBadge),
    element("p", "", element("code", "", source.sha256.slice(0, 12)), source.valid_at && ` · ${formatTime(source.valid_at)}`),
    gain && element("p", "", `balanced: gain ${gain.join(", ")}; offset ${offset.join(", ")}`),
    source.step && element("p", "", `made by ${source.step.algorithm} ${source.step.version}`),
  );
  item.title = source.uri;
  return item;
}
