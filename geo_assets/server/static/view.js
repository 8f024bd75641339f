// Wraps the MapLibre map. Its coordinates are "map degrees", which are true longitudes and latitudes
// only for a Web Mercator grid. See display_grid.py.

import { colourOf, styleOf } from "./styles.js";
import { setText } from "./text.js";

const NO_FEATURES = { type: "FeatureCollection", features: [] };
const FILL_OPACITIES = { changes: 0.18, pending: 0.2, scenes: 0 };

export class View {
  #marker = new maplibregl.Marker({ color: colourOf("marker") });
  #scale = new maplibregl.ScaleControl();
  #shown = null;

  constructor(onClick) {
    this.map = new maplibregl.Map({
      container: "map",
      style: { version: 8, sources: {}, layers: [] },
      attributionControl: false, // This control would render the attribution as HTML.
      maxZoom: 24,
      maxPitch: 0,
      dragRotate: false,
      transformRequest: (url) => ({ url: withGridZoom(url) }),
    });
    this.map.addControl(new maplibregl.NavigationControl({ showCompass: false }));
    this.map.on("click", ({ lngLat }) => onClick(lngLat));
    this.map.on("mousemove", ({ point }) => this.#hint(point));
    this.map.on("zoomend", () => this.#hint());
    this.map.on("idle", () => (document.body.dataset.drawn = this.#shown?.path ?? ""));
    this.ready = this.map.once("load").then(() => this.#addOverlays());
  }

  // Draw a release. `shown` is the server's description of it with its `path` added, or null for none.
  show(shown) {
    const { map } = this;
    const isRebuilt = shown?.path === this.#shown?.path && `${shown?.view}` !== `${this.#shown?.view}`;
    const moved = shown && (isRebuilt || shown.name !== this.#shown?.name || shown.grid !== this.#shown?.grid);
    this.#shown = shown;
    for (const { id, source } of map.getStyle().layers) if (source === "tiles") map.removeLayer(id);
    if (map.getSource("tiles")) map.removeSource("tiles");
    setText("hint", "");
    if (!shown) return;

    const { source, layers } = styleOf(shown);
    const base = new URL(shown.path, document.baseURI);
    map.addSource("tiles", {
      ...source,
      tiles: [`${base}/{z}-${shown.extra_zooms}/{x}/{y}.${shown.format}`],
      minzoom: shown.minzoom + shown.extra_zooms,
      maxzoom: shown.maxzoom + shown.extra_zooms,
      bounds: shown.view,
    });
    layers.forEach((layer, index) => map.addLayer({ id: `tiles-${index}`, source: "tiles", ...layer }, "changes-fill"));
    if (moved) this.#frame(shown);
  }

  // Return the grid's zoom for the vector tiles that the map is drawing.
  get zoom() {
    const { minzoom, maxzoom, extra_zooms } = this.#shown;
    return Math.min(Math.max(Math.floor(this.map.getZoom()) - extra_zooms, minzoom), maxzoom);
  }

  // Outline the features that have these values of the layer's key.
  select(keys) {
    if (!this.#shown?.key) return;
    const filter = ["in", ["to-string", ["get", this.#shown.key]], ["literal", keys]];
    this.map.setFilter("tiles-3", filter);
  }

  draw(overlay, features) {
    this.map.getSource(overlay).setData(features ?? NO_FEATURES);
  }

  mark(lngLat) {
    if (lngLat) this.#marker.setLngLat(lngLat).addTo(this.map);
    else this.#marker.remove();
  }

  // Move the map so that it shows the release's tiles.
  #frame(shown) {
    const { map } = this;
    map.setRenderWorldCopies(shown.is_mercator);
    if (map.hasControl(this.#scale)) map.removeControl(this.#scale);
    if (shown.is_mercator) map.addControl(this.#scale);
    map.fitBounds(shown.view, { padding: 40, animate: false });
    const [longitude, , zoom] = shown.center;
    if (shown.is_mercator && shown.bounds[2] - shown.bounds[0] === 360 && longitude !== 0) {
      map.jumpTo({ center: shown.start, zoom: zoom - 1 }); // The layer crosses the antimeridian.
    }
    if (map.getZoom() < this.#lowestZoom()) map.jumpTo({ center: shown.start, zoom: this.#lowestZoom() });
  }

  // Return the lowest map zoom at which tiles appear. MapLibre's zooms assume tiles of 512 pixels,
  // and for image tiles it rounds to the nearest zoom.
  #lowestZoom() {
    const { minzoom, extra_zooms, tileSize } = this.#shown;
    return minzoom + extra_zooms + (tileSize ? Math.log2(tileSize / 512) - 0.49 : 0);
  }

  #addOverlays() {
    for (const [name, opacity] of Object.entries(FILL_OPACITIES)) {
      const add = (part, type, paint) => this.map.addLayer({ id: `${name}-${part}`, type, source: name, paint });
      this.map.addSource(name, { type: "geojson", data: NO_FEATURES, maxzoom: 22 });
      add("fill", "fill", { "fill-color": colourOf(name), "fill-opacity": opacity });
      add("casing", "line", { "line-color": "#000", "line-opacity": 0.35, "line-width": 3.5 });
      add("line", "line", { "line-color": colourOf(name), "line-width": 1.6 });
    }
  }

  // Name the scenes under the pointer, or say that the map is zoomed too far out.
  #hint(point) {
    if (!this.#shown) return;
    const under = point ? this.map.queryRenderedFeatures(point, { layers: ["scenes-fill"] }) : [];
    const names = [...new Set(under.map((feature) => feature.properties.name))].join(", ");
    const tooFar = this.map.getZoom() < this.#lowestZoom() - 0.01;
    setText("hint", names || (tooFar ? "Zoom in to see this layer's tiles." : ""));
  }
}

// Turn the "Z-N" in a tile's URL into the grid's zoom, which is N less than the map's zoom Z.
function withGridZoom(url) {
  return url.replace(/\/(\d+)-(\d+)(\/\d+\/\d+\.\w+)$/, (_, zoom, less, rest) => `/${zoom - less}${rest}`);
}
