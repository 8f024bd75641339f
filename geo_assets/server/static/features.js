// Builds the side panel's cards for the vector features at a clicked point.

import { badge, definitions, element, formatTime } from "./text.js";

// Return a card for each feature, topmost first, with its properties and its versions.
export function featureCards(answer, histories) {
  return histories.toReversed().map(({ feature: key, versions }) => {
    const feature = answer.features.find((candidate) => candidate.key === key);
    const values = Object.entries(feature.properties).map(([name, value]) => [name, String(value)]);
    return element(
      "li",
      feature.left_out ? "" : "used",
      element("p", "", element("strong", "", key), feature.left_out && badge("left out")),
      element("dl", "", ...definitions(Object.fromEntries(values))),
      ...versions.toReversed().map(versionSummary),
    );
  });
}

function versionSummary(version) {
  const changes = [version.reshaped && "shape", ...version.changed].filter(Boolean).join(", ");
  return element(
    "div",
    "version",
    element("b", "", `Revision ${version.revision}: ${version.kind} ${changes}`),
    element("span", "", `valid ${formatTime(version.valid_from)}`),
    element("span", "", `recorded ${formatTime(version.recorded_from)}`),
    version.name && element("span", "", `${version.name} `, element("code", "", version.sha256.slice(0, 12))),
  );
}
