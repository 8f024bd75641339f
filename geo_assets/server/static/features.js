// Builds the side panel's cards for the vector features at a clicked point.

import { fetchJson } from "./api.js";
import { badge, definitions, element, formatTime } from "./text.js";

const asText = (value) => (value === null || value === undefined ? "none" : typeof value === "object" ? JSON.stringify(value) : String(value));

// Return a card for each feature, topmost first. A history that was not sent is fetched when it is opened.
export function featureCards(features, histories, shown) {
  return features.toReversed().map((feature, position) => {
    const values = Object.entries(feature.properties).map(([name, value]) => [name, asText(value)]);
    const details = element("details", "", element("summary", "", "History"));
    const load = async () => {
      const sent = histories.find((history) => history.feature === feature.key);
      const { versions } = sent ?? (await fetchJson(`${shown.path}/feature?key=${encodeURIComponent(feature.key)}`));
      return versions.map((version, index) => versionSummary(version, versions[index - 1], feature)).toReversed();
    };
    const fill = () => load().catch((error) => [element("p", "failure", error.message)]).then((parts) => details.append(...parts));
    details.addEventListener("toggle", fill, { once: true });
    details.open = position === 0;
    return element(
      "li",
      feature.left_out ? "" : "used",
      element("p", "", element("strong", "", feature.key), feature.left_out && badge("left out")),
      element("dl", "", ...definitions(Object.fromEntries(values))),
      details,
    );
  });
}

function versionSummary(version, previous, feature) {
  const changes = [version.reshaped && "shape", ...version.changed].filter(Boolean).join(", ");
  const values = version.kind === "added"
    ? Object.entries(version.properties).map(([name, value]) => `${name}: ${asText(value)}`)
    : version.changed.map((name) => `${name}: ${asText(previous?.properties?.[name])} → ${asText(version.properties?.[name])}`);
  return element(
    "div",
    "version",
    element("p", "", element("b", "", `Revision ${version.revision}: ${version.kind} ${changes}`), version.revision === feature.revision && badge("on show", "good")),
    ...values.map((text) => element("span", "value", text)),
    element("span", "", `valid ${formatTime(version.valid_from)}`),
    element("span", "", `recorded ${formatTime(version.recorded_from)}`),
    version.name && element("span", "", `${version.name} `, element("code", "", version.sha256.slice(0, 12))),
  );
}
