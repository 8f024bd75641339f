// Reads and writes the user's choices in the address, so that a link restores them and Back works.
//
// The fragment is LAYER[.PERIOD][@RELEASE], followed by any of &compare=N, &view=ZOOM/Y/X, &point=X,Y,
// &layers=NAME:OPACITY,… and &basemap=off. Positions are in map degrees.

function numbers(text, separator, length) {
  const found = text?.split(separator).map(Number);
  return found?.length === length && found.every(Number.isFinite) ? found : null;
}

export function readAddress() {
  const [path, ...rest] = location.hash.slice(1).split("&");
  const query = new URLSearchParams(rest.join("&"));
  const [name, release] = path.split("@");
  const [layer, period] = name.split(".");
  const [view, point] = [numbers(query.get("view"), "/", 3), numbers(query.get("point"), ",", 2)];
  const layers = (query.get("layers") ?? "").split(",").filter(Boolean).map((entry) => entry.split(":"));
  const opacity = (percent) => (percent >= 0 && percent <= 100 ? percent / 100 : 1);
  return {
    layer,
    period,
    release: Number(release) || null,
    // Null stands for the default, and 0 for no comparison.
    compare: query.has("compare") ? Number(query.get("compare")) || 0 : null,
    camera: view && Math.abs(view[1]) < 90 ? { zoom: view[0], center: [view[2], view[1]] } : null,
    point: point && Math.abs(point[1]) < 90 ? point : null,
    opacities: new Map(layers.map(([key, percent]) => [key, opacity(Number(percent))])),
    basemap: query.get("basemap") !== "off",
  };
}

// With `isStep`, Back returns to the previous address.
export function writeAddress(chosen, isStep) {
  const { layer, period, release, compare, camera, point, opacities, basemap } = chosen;
  const short = (number, digits) => Number(number.toFixed(digits));
  const parts = [
    `${layer}${period ? `.${period}` : ""}${release ? `@${release}` : ""}`,
    compare !== null && `compare=${compare}`,
    camera && `view=${short(camera.zoom, 2)}/${short(camera.center[1], 7)}/${short(camera.center[0], 7)}`,
    point && `point=${point.map((degrees) => short(degrees, 8))}`,
    opacities.size && `layers=${[...opacities].map(([name, share]) => `${name}:${Math.round(100 * share)}`)}`,
    !basemap && "basemap=off",
  ];
  const hash = `#${parts.filter(Boolean).join("&")}`;
  if (hash !== location.hash) history[isStep ? "pushState" : "replaceState"](null, "", hash);
}
