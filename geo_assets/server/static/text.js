// Building the page's parts. A string only ever becomes text, so a file's name cannot be markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

export const badge = (text, tone = "") => element("span", `badge ${tone}`, text);

export function terms(pairs) {
  return Object.entries(pairs)
    .filter(([, value]) => value)
    .flatMap(([name, value]) => [element("dt", "", name), element("dd", "", value)]);
}

export function say(id, text) {
  byId(id).textContent = text ?? "";
  byId(id).hidden = !text;
}

export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export const moment = (time) => time && `${time.slice(0, 10)} ${time.slice(11, 16)} UTC`;

export function age(seconds) {
  const units = { day: 86400, hour: 3600, minute: 60 };
  const [unit, length] = Object.entries(units).find(([, n]) => seconds >= 2 * n) ?? ["second", 1];
  return count(Math.floor(Math.max(seconds, 0) / length), unit);
}
