// Creates DOM elements and formats values. Strings are always inserted as text, so a file's name
// cannot inject markup.

export const byId = (id) => document.getElementById(id);

// Create an element, leaving out any child that is falsy.
export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

export const badge = (text, tone = "") => element("span", `badge ${tone}`, text);

// Return the dt and dd elements for an object's entries, leaving out empty values.
export function definitions(pairs) {
  return Object.entries(pairs)
    .filter(([, value]) => value)
    .flatMap(([name, value]) => [element("dt", "", name), element("dd", "", value)]);
}

// Set an element's text, and hide the element if there is none.
export function setText(id, text) {
  byId(id).textContent = text ?? "";
  byId(id).hidden = !text;
}

export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export const formatTime = (time) => time && `${time.slice(0, 10)} ${time.slice(11, 16)} UTC`;

export function formatAge(seconds) {
  const units = { day: 86400, hour: 3600, minute: 60 };
  const [unit, length] = Object.entries(units).find(([, n]) => seconds >= 2 * n) ?? ["second", 1];
  return count(Math.floor(Math.max(seconds, 0) / length), unit);
}

export function formatArea(squareMetres) {
  const [size, unit] = squareMetres >= 1e6 ? [1e6, "km²"] : squareMetres >= 1e4 ? [1e4, "ha"] : [1, "m²"];
  return `${(squareMetres / size).toLocaleString("en", { maximumSignificantDigits: 3 })} ${unit}`;
}

export function formatDecision({ action, actor, at, reason }) {
  const verb = { approve: "Approved", reject: "Rejected", rollback: "Rolled back to", resume: "Resumed at" }[action];
  return `${verb} by ${actor}, ${formatTime(at)}${reason ? `: ${reason}` : ""}`;
}

export function swatch(colour) {
  const node = element("i", "swatch");
  node.style.background = colour;
  return node;
}

// Give a select its options, as pairs of a text and a value. An open list stays as it is if none changed.
export function setOptions(id, options, chosen) {
  const select = byId(id);
  if (`${[...select.options].map(({ text, value }) => [text, value])}` !== `${options}`) {
    select.replaceChildren(...options.map(([text, value]) => new Option(text, value)));
  }
  if (select.value !== `${chosen}`) select.value = chosen;
}
