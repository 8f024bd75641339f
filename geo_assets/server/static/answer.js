// Shows what is at the clicked point, and where it came from.

import { featureCards } from "./features.js";
import { badge, byId, definitions, element, formatTime, swatch } from "./text.js";

export function showPixelStatus(text, tone = "quiet") {
  byId("pixel").replaceChildren(element("p", tone, text));
}

// Show the server's explanation of a point in a release.
export function showPixel({ point, answer, histories, reading }, shown) {
  if (!point) return showPixelStatus("This point lies outside the layer's grid.");
  const place = element("p", "quiet", `${point.map((degrees) => degrees.toFixed(6)).join(", ")} · release ${shown.release}`);
  const empty = !answer?.sources.some((source) => source.used);
  const nothing = shown.vector_layers ? "No feature is drawn here." : "No scene supplied this pixel.";
  const parts = [place, reading && readingLine(reading), empty && element("p", "", nothing)];
  if (answer) {
    const facts = {
      Tile: answer.tile,
      Built: `${formatTime(answer.built_at)} by ${answer.actor}`,
      Recipe: element("code", "", answer.recipe_version.slice(0, 16)),
    };
    const cards = answer.features
      ? featureCards(answer.features, histories, shown)
      : inDisplayOrder(answer.sources).map(sourceCard);
    parts.push(element("ol", "", ...cards), element("dl", "", ...definitions(facts)));
  }
  byId("pixel").replaceChildren(...parts.filter(Boolean));
}

function readingLine({ height, classes, colour }) {
  if (classes) return element("p", "reading", swatch(colour), `Class ${classes.join(" or ")}`);
  return element("p", "reading", `Height ${height.toLocaleString("en")} m`);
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
