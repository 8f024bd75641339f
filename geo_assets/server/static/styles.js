// Chooses the MapLibre source options and style layers for vector, elevation and image tiles.

// Return a colour that map.css defines.
export const colourOf = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

// Return the source options, apart from the URL, and the style layers that draw a release.
export function styleOf(shown) {
  const { tileSize, encoding } = shown;
  if (shown.vector_layers) {
    return { source: { type: "vector" }, layers: vectorLayers(shown.vector_layers[0].id) };
  }
  if (encoding) {
    const paint = { "hillshade-exaggeration": 0.8 };
    return { source: { type: "raster-dem", tileSize, encoding }, layers: [{ type: "hillshade", paint }] };
  }
  const paint = { "raster-resampling": shown.style === "classes" ? "nearest" : "linear", "raster-fade-duration": 0 };
  return { source: { type: "raster", tileSize }, layers: [{ type: "raster", paint }] };
}

// Return layers for areas, lines and points, and a fourth layer that outlines the selected features.
function vectorLayers(name) {
  const only = (type) => ["==", ["geometry-type"], type];
  const [area, line] = [colourOf("area"), colourOf("line")];
  const dots = { "circle-color": line, "circle-radius": 3.5, "circle-stroke-color": area, "circle-stroke-width": 1 };
  const width = ["case", only("Polygon"), 0.7, 1.6];
  return [
    { type: "fill", filter: only("Polygon"), paint: { "fill-color": area } },
    { type: "line", paint: { "line-color": line, "line-width": width } },
    { type: "circle", filter: only("Point"), paint: dots },
    { type: "line", filter: false, paint: { "line-color": colourOf("marker"), "line-width": 3 } },
  ].map((layer) => ({ ...layer, "source-layer": name }));
}
