// What the side panel says.

import { featureCards } from "./features.js";
import { age, badge, byId, count, element, moment, say, terms } from "./text.js";

export function showLayers(layers, chosen) {
  const select = byId("layer");
  if ([...select.options].map((one) => one.value).join() !== layers.map((one) => one.name).join()) {
    select.replaceChildren(...layers.map(({ name }) => new Option(name, name)));
  }
  select.value = chosen;
}

export function showState(layer, shown) {
  const freshness = layer.fresh ? badge("Fresh", "good") : badge("Older than max_age", "warn");
  const badges = [
    layer.watermark ? freshness : badge("Not released yet", "warn"),
    layer.pending > 0 && badge(`${layer.pending.toLocaleString("en")} pending`, "warn"),
    layer.held && badge(`Held at release ${layer.release}`, "warn"),
  ];
  byId("badges").replaceChildren(...badges.filter(Boolean));
  byId("facts").replaceChildren(
    ...terms({
      Watermark: moment(layer.watermark),
      Age: layer.watermark && age(layer.age_seconds),
      Tiles: shown && `${shown.style}, ${shown.format}, zooms ${shown.minzoom} to ${shown.maxzoom}`,
      Grid: shown && !shown.is_mercator && shown.grid,
    }),
  );

  const at = layer.releases.findIndex((one) => one.release === shown?.release);
  const release = layer.releases[at];
  const served = shown?.release === layer.release ? " (served)" : "";
  byId("release").textContent = shown ? `Release ${shown.release}${served}` : "None";
  say("released", release && `${moment(release.released_at)} · ${count(release.tiles, "tile")}`);
  byId("earlier").disabled = at < 1;
  byId("later").disabled = at < 0 || at === layer.releases.length - 1;
  byId("tilejson").href = `${layer.name}.json`;
  say("credit", shown?.attribution);
}

export function showCount(overlay, text) {
  byId(overlay).parentElement.querySelector("output").value = text;
}

export function showPixel(found, shown) {
  if (!found) {
    byId("pixel").replaceChildren(element("p", "quiet", "Click the map to see where something came from."));
    return;
  }
  const { point, answer } = found;
  const place = point && element("p", "", point.map((degrees) => degrees.toFixed(6)).join(", "));
  const empty = !answer?.sources.some((source) => source.used);
  const nothing = shown.vector_layers ? "No feature is drawn here." : "No scene gave this pixel.";
  const parts = [place, empty && element("p", "quiet", nothing)];
  if (answer) {
    const facts = {
      Tile: answer.tile,
      Built: `${moment(answer.built_at)} by ${answer.actor}`,
      Recipe: element("code", "", answer.recipe_version.slice(0, 16)),
    };
    const cards = answer.features ? featureCards(answer, found.histories) : ranked(answer.sources).map(card);
    parts.push(element("ol", "", ...cards), element("dl", "", ...terms(facts)));
  }
  byId("pixel").replaceChildren(...parts.filter(Boolean));
}

// The scenes that gave the pixel come first, the topmost leading, each with its ancestors.
function ranked(sources) {
  const families = [];
  for (const source of sources) {
    if (source.via) families[0].push(source);
    else families.unshift([source]);
  }
  const rank = ([head]) => (head.used ? 0 : head.role === "primary" ? 1 : 2);
  return families.sort((a, b) => rank(a) - rank(b)).flat();
}

function card(source) {
  const idle = badge(source.role === "primary" ? "not used" : "reference");
  const item = element(
    "li",
    [source.used && "used", source.via && "ancestor"].filter(Boolean).join(" "),
    element("p", "", element("strong", "", source.name), source.used ? badge("used", "good") : idle),
    element("p", "", element("code", "", source.sha256.slice(0, 12)), source.valid_at && ` · ${moment(source.valid_at)}`),
    source.step && element("p", "", `made by ${source.step.algorithm} ${source.step.version}`),
  );
  item.title = source.uri;
  return item;
}
