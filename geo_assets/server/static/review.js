// Shows what differs between two releases, and the command that approves a staged one.

import { byId, count, element, formatArea, setText } from "./text.js";

// The buttons of the changed areas, largest first, and the position of the one in view.
let buttons = [];
let current = -1;

export function showReview(layer, shown) {
  const number = shown?.review === "staged" && shown.release > (layer.release ?? 0) ? shown.release : layer.staged;
  byId("review").hidden = !number;
  if (!number) return;
  const [name, period] = layer.name.split(".");
  const isShown = number === shown?.release;
  const newer = layer.staged > number ? ` Release ${layer.staged} has arrived since.` : "";
  const text = isShown ? `This command lets readers see release ${number}.${newer}` : `Release ${number} is staged. Choose it above to review it.`;
  const command = `geo-assets approve ${name}${period ? ` --period ${period}` : ""} --release ${number}`;
  setText("review-text", text);
  byId("approve").hidden = !isShown;
  byId("copy").hidden = !(isShown && navigator.clipboard);
  if (byId("approve").textContent === command) return;
  byId("approve").textContent = command;
  byId("copy").textContent = "Copy";
  byId("copy").onclick = () => navigator.clipboard.writeText(command).then(() => setText("copy", "Copied"));
}

// Show the server's comparison of two releases, or with null hide it.
export function showComparison(comparison, view) {
  byId("comparison").hidden = !comparison;
  view.draw("areas", comparison?.outline);
  view.draw("lost", comparison?.lost?.outline);
  [buttons, current] = [[], -1];
  if (!comparison) return;

  const { areas, tiles, lost, counted } = comparison;
  const kinds = ["added", "corrected", "withdrawn"];
  const figures = kinds.map((kind) => element("p", kind, element("b", "", comparison[kind].count.toLocaleString("en")), kind));
  const names = kinds.flatMap((kind) => comparison[kind].names.map((name) => element("li", "", element("span", "", name), element("span", "quiet", kind))));
  const unnamed = kinds.reduce((sum, kind) => sum + comparison[kind].count, -names.length);
  const more = unnamed > 0 && element("li", "quiet", `and ${unnamed.toLocaleString("en")} more`);
  const title = element("summary", "", `Show the ${counted}`);
  byId("summary").replaceChildren(
    ...[
      element("div", "figures", ...figures),
      names.length > 0 && element("details", "", title, element("ul", "names", ...names, more)),
      coverageLine(lost, view),
    ].filter(Boolean),
  );

  setText("area-count", tiles ? `${count(areas.length, "changed area")}, ${count(tiles, "tile")}` : "No tile differs");
  buttons = areas.map(({ bounds, square_metres }, index) => {
    const button = element("button", "", `Area ${index + 1}`, element("span", "quiet", formatArea(square_metres)));
    button.onclick = () => {
      current = index;
      buttons.forEach((other) => other.setAttribute("aria-current", other === button));
      view.fit(bounds);
    };
    return button;
  });
  byId("areas").replaceChildren(...buttons.map((button) => element("li", "", button)));
}

function coverageLine(lost, view) {
  if (!lost) return element("p", "quiet", "The releases have other grids or zooms, so their coverage is not compared.");
  if (!lost.bounds) return element("p", "quiet", "No ground lost its coverage.");
  const button = element("button", "lost", `${formatArea(lost.square_metres)} lost its coverage`, element("span", "", "Show"));
  button.onclick = () => view.fit(lost.bounds);
  return button;
}

// Go to the next area (1) or the previous one (-1). Return whether there is one.
export function goToArea(offset) {
  const button = buttons.at(Math.max(current + offset, -1) % buttons.length);
  button?.click();
  if (button) byId("areas").scrollTop = button.offsetTop - button.offsetHeight;
  return Boolean(button);
}
