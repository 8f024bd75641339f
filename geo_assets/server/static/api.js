// Fetches JSON from the server's API.

const descriptions = new Map();

export async function fetchJson(path) {
  const response = await fetch(`-/layers/${path}`);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// Return the server's description of one of a layer's releases, or null if it has no such release.
// The time is part of the key, because a restored or rebuilt project reuses its release numbers.
export async function describe(layer, number) {
  const kept = layer.releases.find(({ release }) => release === number);
  if (!kept) return null;
  const path = `${layer.name}@${number}`;
  const key = `${path} ${kept.released_at} ${kept.review} ${layer.release} ${layer.watermark}`;
  if (!descriptions.has(key)) {
    const id = `${path} ${kept.released_at}`;
    descriptions.set(key, { ...(await fetchJson(path)), ...kept, name: layer.name.split(".")[0], path, id });
  }
  return descriptions.get(key);
}
