// Wraps one MapLibre map, which draws releases and overlays. Its coordinates are "map degrees", which are
// true longitudes and latitudes only for a Web Mercator grid. See display_grid.py.

import { colourOf, styleOf } from "./styles.js";

const NO_FEATURES = { type: "FeatureCollection", features: [] };
const FILL_OPACITIES = { changes: 0.18, pending: 0.2, scenes: 0, areas: 0, lost: 0.12 };
const FIRST_OVERLAY = "changes-fill";
const WORLD = [-180, -85.0511, 180, 85.0511];

export class Canvas {
  // The limits of the centre. A grid need not fill the map's square.
  world = WORLD;
  #drawn = new Map();
  #selectable = null;

  constructor(container, options, onFailure) {
    const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
    this.map = new maplibregl.Map({
      container,
      style: { version: 8, sources: {}, layers: [] },
      attributionControl: false, // This control would render the attribution as HTML.
      maxZoom: 24,
      maxPitch: 0,
      dragRotate: false,
      transformRequest: (url) => ({ url: withGridZoom(url) }),
      transformConstrain: ({ lng, lat }, zoom) => {
        const [west, south, east, north] = this.world;
        const x = this.world === WORLD ? lng : clamp(lng, west, east);
        return { center: new maplibregl.LngLat(x, clamp(lat, south, north)), zoom: clamp(zoom ?? 0, -1, 24) };
      },
      ...options,
    });
    this.map.on("error", ({ error, sourceId }) => {
      if (sourceId === "basemap") onFailure("Some tiles of the base map could not be loaded.");
      else if (sourceId && error.status !== 404) onFailure(`Some tiles of ${sourceId.split(" ")[0]} could not be loaded${causeOf(error)}.`);
    });
    this.ready = this.map.once("load").then(() => this.#addOverlays());
  }

  // Draw pairs of a release's description and an opacity, from the bottom up. The first sets the grid.
  show(stack, basemap) {
    const { map } = this;
    const [main] = stack[0] ?? [];
    this.world = !main || main.is_mercator ? WORLD : main.world;
    if (map.getRenderWorldCopies() !== (this.world === WORLD)) map.setRenderWorldCopies(this.world === WORLD);
    const wanted = stack.map(([shown, opacity]) => [shown.id, sourceOf(shown), styleOf(shown, opacity).layers]);
    if (basemap) wanted.unshift(["basemap", { type: "raster", tiles: [basemap], tileSize: 256, maxzoom: 19 }, [{ type: "raster" }]]);
    const signatures = new Map(wanted.map(([id, , layers]) => [id, JSON.stringify(layers)]));
    if (`${[...signatures]}` === `${[...this.#drawn]}`) return;

    for (const { id, source } of map.getStyle().layers) if (this.#drawn.has(source)) map.removeLayer(id);
    for (const id of this.#drawn.keys()) if (!signatures.has(id)) map.removeSource(id);
    for (const [id, source, layers] of wanted) {
      if (!this.#drawn.has(id)) map.addSource(id, source);
      layers.forEach((layer, index) => map.addLayer({ id: `${id} ${index}`, source: id, ...layer }, FIRST_OVERLAY));
    }
    this.#drawn = signatures;
    this.#selectable = main?.vector_layers ? main : null;
  }

  // Outline the features of an explanation, which have keys if their layer has a key column.
  select(features) {
    for (const { id, source, metadata, "source-layer": name } of this.map.getStyle().layers) {
      const column = source === this.#selectable?.id && metadata?.selection && this.#selectable.keys[name];
      const own = features.filter(({ sublayer }) => (sublayer ?? name) === name);
      const keys = own.map(({ key, sublayer }) => (sublayer ? key.slice(sublayer.length + 1) : key));
      if (column) this.map.setFilter(id, ["in", ["to-string", ["get", column]], ["literal", keys]]);
    }
  }

  draw(overlay, features) {
    this.map.getSource(overlay).setData(features ?? NO_FEATURES);
  }

  // Return the nearest place on a point or a line within so many pixels, or else the position itself.
  snap(position, reach) {
    const { x, y } = position;
    const box = [[x - reach, y - reach], [x + reach, y + reach]];
    let [nearest, distance] = [position, reach];
    for (const { geometry, source } of this.#selectable ? this.map.queryRenderedFeatures(box) : []) {
      if (source !== this.#selectable.id) continue;
      const { type, coordinates } = geometry;
      const lines = { Point: [[coordinates]], MultiPoint: coordinates.map((one) => [one]), LineString: [coordinates], MultiLineString: coordinates };
      for (const line of lines[type] ?? []) {
        const points = line.map((vertex) => this.map.project(vertex));
        points.forEach((start, index) => {
          const candidate = nearestOnSegment(position, start, points[index + 1] ?? start);
          if (candidate.dist(position) <= distance) [nearest, distance] = [candidate, candidate.dist(position)];
        });
      }
    }
    return nearest;
  }

  #addOverlays() {
    for (const [name, opacity] of Object.entries(FILL_OPACITIES)) {
      const add = (part, type, paint) => this.map.addLayer({ id: `${name}-${part}`, type, source: name, paint });
      this.map.addSource(name, { type: "geojson", data: NO_FEATURES, maxzoom: 22 });
      add("fill", "fill", { "fill-color": colourOf(name), "fill-opacity": opacity });
      add("casing", "line", { "line-color": "#000", "line-opacity": 0.35, "line-width": 3.5 });
      add("line", "line", { "line-color": colourOf(name), "line-width": 1.8 });
    }
  }
}

function sourceOf(shown) {
  const base = new URL(shown.path, document.baseURI);
  // A browser keeps these tiles for good, so the time tells apart releases that had the same number.
  const version = Date.parse(shown.released_at);
  return {
    ...styleOf(shown, 1).source,
    tiles: [`${base}/{z}-${shown.extra_zooms}/{x}/{y}.${shown.format}?v=${version}`],
    minzoom: shown.minzoom + shown.extra_zooms,
    maxzoom: shown.maxzoom + shown.extra_zooms,
    bounds: shown.view.map((side, index) => side + (index < 2 ? -1e-7 : 1e-7)),
  };
}

const causeOf = ({ status }) => (status ? ` (status ${status}). The server's log lists them` : "");

function nearestOnSegment(position, start, end) {
  const [along, offset] = [end.sub(start), position.sub(start)];
  const share = (offset.x * along.x + offset.y * along.y) / (along.mag() ** 2 || 1);
  return start.add(along.mult(Math.min(Math.max(share, 0), 1)));
}

// Turn the "Z-N" in a tile's URL into the grid's zoom, which is N less than the map's zoom Z.
function withGridZoom(url) {
  return url.replace(/\/(\d+)-(\d+)(\/\d+\/\d+\.\w+\?v=\d+)$/, (_, zoom, less, rest) => `/${zoom - less}${rest}`);
}
