// What the side panel says of the features at a point.

import { badge, element, moment, terms } from "./text.js";

// The topmost comes first.
export function featureCards(answer, histories) {
  return histories.toReversed().map(({ feature: key, versions }) => {
    const feature = answer.features.find((one) => one.key === key);
    const values = Object.entries(feature.properties).map(([name, value]) => [name, String(value)]);
    return element(
      "li",
      feature.left_out ? "" : "used",
      element("p", "", element("strong", "", key), feature.left_out && badge("left out")),
      element("dl", "", ...terms(Object.fromEntries(values))),
      ...versions.toReversed().map(version),
    );
  });
}

function version(one) {
  const what = [one.reshaped && "shape", ...one.changed].filter(Boolean).join(", ");
  return element(
    "div",
    "version",
    element("b", "", `Revision ${one.revision}: ${one.kind} ${what}`),
    element("span", "", `valid ${moment(one.valid_from)}`),
    element("span", "", `recorded ${moment(one.recorded_from)}`),
    one.name && element("span", "", `${one.name} `, element("code", "", one.sha256.slice(0, 12))),
  );
}
