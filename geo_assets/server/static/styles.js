// Chooses the MapLibre source options and style layers for vector, elevation and image tiles.

// Return a colour that map.css defines.
export const colourOf = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

// The tints of terrain by height in metres. They are light, so that even gentle slopes can be seen.
// A transparent pixel reaches the map as the lowest height, and gets no tint.
const TINTS = [-9999, "transparent", -9900, "#7fa9cc", -1, "#d3e5f0", 0, "#c5dcb4", 300, "#e2e6c0", 1000, "#e0cba8", 2500, "#cdbfb6", 4500, "#fff"];

// Return the colours of the areas and of the lines of a layer inside a vector tile.
export const coloursOf = (shown, index) => shown.colours[index % shown.colours.length];

// Return the source options, apart from the URL, and the style layers that draw a release.
export function styleOf(shown, opacity) {
  const { tileSize, encoding } = shown;
  if (shown.vector_layers) {
    const parts = shown.vector_layers.map(({ id }, index) => vectorLayers(id, coloursOf(shown, index), opacity));
    // All the areas come first, so that none hides a line or a point.
    return { source: { type: "vector" }, layers: parts[0].flatMap((_, step) => parts.map((layers) => layers[step])) };
  }
  if (encoding) {
    const tint = { "color-relief-color": ["interpolate", ["linear"], ["elevation"], ...TINTS], "color-relief-opacity": opacity };
    const shade = { "hillshade-exaggeration": opacity, "hillshade-shadow-color": "#2b3138", "hillshade-accent-color": "#2b3138" };
    const layers = [{ type: "color-relief", paint: tint }, { type: "hillshade", paint: shade }];
    return { source: { type: "raster-dem", tileSize, encoding }, layers };
  }
  const resampling = shown.style === "classes" ? "nearest" : "linear";
  const paint = { "raster-resampling": resampling, "raster-fade-duration": 0, "raster-opacity": opacity };
  return { source: { type: "raster", tileSize }, layers: [{ type: "raster", paint }] };
}

// Return layers for areas, lines and points, and one that outlines the selected features.
function vectorLayers(name, [area, line], opacity) {
  const only = (type) => ["==", ["geometry-type"], type];
  const marker = colourOf("marker");
  const dots = { "circle-color": line, "circle-radius": 4, "circle-stroke-color": "#fff", "circle-stroke-width": 1 };
  const width = ["case", only("Polygon"), 0.8, 1.8];
  return [
    { type: "fill", filter: only("Polygon"), paint: { "fill-color": area, "fill-opacity": opacity } },
    { type: "line", paint: { "line-color": line, "line-width": width, "line-opacity": opacity } },
    { type: "circle", filter: only("Point"), paint: { ...dots, "circle-opacity": opacity, "circle-stroke-opacity": opacity } },
    { type: "line", filter: false, metadata: { selection: true }, paint: { "line-color": marker, "line-width": 3 } },
  ].map((layer) => ({ ...layer, "source-layer": name }));
}
