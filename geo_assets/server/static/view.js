// The map as the user sees it: one canvas, a second one left of the swipe, the camera and the marker.

import { Canvas } from "./canvas.js";
import { colourOf } from "./styles.js";
import { byId, setText } from "./text.js";

const SNAP_PIXELS = matchMedia("(pointer: coarse)").matches ? 22 : 10;
const { basemap: BASEMAP, basemapCredit: BASEMAP_CREDIT } = document.body.dataset;

export class View {
  // The centre and the zoom, or null until the map has been placed.
  camera = null;
  #marker = new maplibregl.Marker({ color: colourOf("marker"), scale: 0.85 });
  #scale = new maplibregl.ScaleControl();
  #shown = null;
  #split = 0.5;

  constructor({ onQuery, onMove, onFailure }) {
    this.main = new Canvas("map", {}, onFailure);
    this.left = new Canvas("before", { interactive: false }, onFailure);
    const map = (this.map = this.main.map);
    map.addControl(new maplibregl.NavigationControl({ showCompass: false }));
    map.touchZoomRotate.disableRotation();
    map.keyboard.disableRotation();
    const query = (position) => {
      const canvas = this.#isLeft(position) ? this.left : this.main;
      onQuery(map.unproject(canvas.snap(position, SNAP_PIXELS)).toArray());
    };
    map.on("click", ({ point }) => query(point));
    map.getCanvas().onkeydown = ({ key }) => key === "Enter" && query(map.project(map.getCenter()));
    map.on("mousemove", ({ point }) => this.#hint(point));
    map.on("move", () => this.#follow());
    map.on("moveend", () => {
      this.#hint();
      if (this.camera) onMove((this.camera = { center: map.getCenter().toArray(), zoom: map.getZoom() }));
    });
    map.on("idle", () => (document.body.dataset.drawn = this.#shown?.path ?? ""));
    this.left.map.on("idle", () => (document.body.dataset.compared = this.before?.path ?? ""));
    this.#listenToSwipe();
    this.ready = Promise.all([this.main.ready, this.left.ready]);
  }

  // Draw a release, the one that it is compared with, and the other layers that share its grid.
  show({ shown, before, others, opacities, basemap }) {
    this.#shown = shown;
    this.before = before?.grid === shown?.grid ? before : null;
    const base = basemap && shown?.is_mercator ? BASEMAP : "";
    const above = others.filter(({ grid }) => grid === shown?.grid);
    const stackOf = (release) => (release ? [release, ...above].map((one) => [one, opacities.get(one.name) ?? 1]) : []);
    byId("before").hidden = byId("swipe").hidden = !this.before;
    this.main.show(stackOf(shown), base);
    this.left.show(stackOf(this.before), this.before && base);
    this.#follow();
    if (this.map.hasControl(this.#scale) !== Boolean(shown?.is_mercator)) {
      this.map[shown?.is_mercator ? "addControl" : "removeControl"](this.#scale);
    }
    const credits = [shown, ...above].map((release) => release?.attribution);
    setText("credit", [...new Set([...credits, base && BASEMAP_CREDIT])].filter(Boolean).join(" · "));
    this.#hint();
  }

  // Move to a camera, or with null to the whole layer.
  moveTo(camera) {
    this.camera = camera;
    if (camera) this.map.jumpTo(camera);
    else this.frame();
  }

  // Move the map so that it shows the release's tiles.
  frame() {
    const shown = this.#shown;
    if (!shown) return;
    this.fit(shown.view);
    const [longitude, , zoom] = shown.center;
    if (shown.is_mercator && shown.bounds[2] - shown.bounds[0] === 360 && longitude !== 0) {
      this.map.jumpTo({ center: shown.start, zoom: zoom - 1 }); // The layer crosses the antimeridian.
    }
    if (this.map.getZoom() < this.#lowestZoom()) this.map.jumpTo({ center: shown.start, zoom: this.#lowestZoom() });
  }

  fit(bounds) {
    const { maxzoom, extra_zooms, tileSize } = this.#shown;
    this.camera ??= {};
    this.map.fitBounds(bounds, { padding: 40, animate: false, maxZoom: maxzoom + extra_zooms + (tileSize ? 2 : 0) });
  }

  // Return the grid's zoom for the vector tiles that the map is drawing.
  zoomOf({ minzoom, maxzoom, extra_zooms }) {
    return Math.min(Math.max(Math.floor(this.map.getZoom()) - extra_zooms, minzoom), maxzoom);
  }

  isBefore(point) {
    return this.#isLeft(this.map.project(point));
  }

  select(features) {
    for (const canvas of [this.main, this.left]) canvas.select(features);
  }

  draw(overlay, features) {
    for (const canvas of [this.main, this.left]) canvas.draw(overlay, features);
  }

  mark(point) {
    if (point) this.#marker.setLngLat(point).addTo(this.map);
    else this.#marker.remove();
  }

  #isLeft({ x }) {
    return Boolean(this.before) && x < this.#split * this.map.getContainer().clientWidth;
  }

  #follow() {
    if (!this.before) return;
    const { map } = this.left;
    if (map.getCanvas().clientWidth !== map.getContainer().clientWidth) map.resize();
    map.jumpTo({ center: this.map.getCenter(), zoom: this.map.getZoom() });
  }

  #listenToSwipe() {
    const [handle, frame] = [byId("handle"), document.querySelector("main")];
    const moveTo = (share) => {
      this.#split = Math.min(Math.max(share, 0), 1);
      frame.style.setProperty("--split", `${100 * this.#split}%`);
      handle.setAttribute("aria-valuenow", Math.round(100 * this.#split));
    };
    handle.onpointerdown = ({ pointerId }) => handle.setPointerCapture(pointerId);
    handle.onpointermove = ({ pointerId, clientX }) => {
      const { left, width } = frame.getBoundingClientRect();
      if (handle.hasPointerCapture(pointerId)) moveTo((clientX - left) / width);
    };
    handle.onkeydown = ({ key }) => moveTo(this.#split + ({ ArrowLeft: -0.05, ArrowRight: 0.05, Home: -1, End: 1 }[key] ?? 0));
    moveTo(this.#split);
  }

  // Return the lowest map zoom at which tiles appear. MapLibre's zooms assume tiles of 512 pixels,
  // and for image tiles it rounds to the nearest zoom.
  #lowestZoom() {
    const { minzoom, extra_zooms, tileSize } = this.#shown;
    return minzoom + extra_zooms + (tileSize ? Math.log2(tileSize / 512) - 0.49 : 0);
  }

  // Name the scenes under the pointer, or say why the layer cannot be seen.
  #hint(point) {
    if (!this.#shown || !this.camera) return setText("hint", "");
    if (point) this.pointer = point;
    const under = this.pointer ? this.map.queryRenderedFeatures(this.pointer, { layers: ["scenes-fill"] }) : [];
    const names = [...new Set(under.map((feature) => feature.properties.name))].join(", ");
    const [[west, south], [east, north]] = this.map.getBounds().toArray();
    const [left, bottom, right, top] = this.#shown.view;
    const isBeside = [-360, 0, 360].every((lap) => left + lap > east || right + lap < west);
    const elsewhere = (isBeside || bottom > north || top < south) && "This layer lies outside the view.";
    const tooFar = this.map.getZoom() < this.#lowestZoom() - 0.01 && "Zoom in to see this layer's tiles.";
    setText("hint", names || elsewhere || tooFar || "");
  }
}
