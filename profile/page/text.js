
// Figures and names as text.

function element(tag, text = "") { return Object.assign(document.createElement(tag), { textContent: text }); }

const formatCount = (n) => n.toLocaleString("en");
const plural = (n, noun) => `${formatCount(n)} ${noun}${n === 1 ? "" : "s"}`;

// format gives three digits, or as many as tell apart times that are step apart.
function format(ns, step) {
  const [size, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([size]) => ns >= size) ?? [1, "ns"];
  const decimals = Math.ceil(Math.log10(size / (step ?? Math.max(ns / 100, 1))) - 1e-9);
  return ns === 0 ? "0" : Number((ns / size).toFixed(Math.max(decimals, 0))) + unit;
}

// A Shortener cuts names so that what tells each from the others stays.
class Shortener {
  constructor(names) {
    this.sorted = [...new Set(names)].sort();
    this.orders = new Map();
  }

  // forks returns the places at which other names part from this one.
  forks(name) {
    const { sorted } = this, forks = [];
    for (let at = 0, lo = 0, hi = sorted.length; at <= name.length && hi - lo > 1; at++) {
      const letter = name.charAt(at), before = hi - lo;
      lo = firstWhere(lo, hi, (i) => sorted[i].charAt(at) >= letter);
      hi = firstWhere(lo, hi, (i) => sorted[i].charAt(at) > letter);
      if (hi - lo < before) forks.push(at);
    }
    return forks;
  }

  // order returns the places in name, those most worth keeping first: the forks,
  // the words that they are in, and then what is near those or near an end.
  order(name) {
    const costs = Array.from({ length: name.length }, (_, at) => 3 + Math.min(at, name.length - 1 - at));
    const inWord = (at) => /[\p{L}\p{N}\p{Surrogate}]/u.test(name[at]);
    const forks = this.forks(name);
    for (const [n, fork] of forks.entries()) {
      const later = forks.length - 1 - n; // the last fork parts it from the name most like it
      for (const step of [1, -1]) {
        let cost = Math.min(later, 4) / 2 + (step > 0 ? 0 : 0.3), slope = 0.25;
        for (let at = step > 0 ? fork : fork - 1; at >= 0 && at < name.length; at += step, cost += slope) {
          if (at !== fork && !inWord(at) && slope < 1) [cost, slope] = [cost + 3, 1];
          costs[at] = Math.min(costs[at], cost);
        }
      }
    }
    return [...costs.keys()].sort((a, b) => costs[a] - costs[b]);
  }

  // shorten returns name in at most room letters, with … for each part left out.
  shorten(name, room) {
    if (name.length <= room) return name;
    if (!this.orders.has(name)) this.orders.set(name, this.order(name));
    const kept = new Set(), isGap = (at) => at >= 0 && at < name.length && !kept.has(at);
    let length = 1;
    for (const at of this.orders.get(name)) {
      const growth = isGap(at - 1) + isGap(at + 1); // the letter, less a gap that it closes or plus one that it splits
      if (length + growth > room || (growth === 2 && length + 4 > room)) continue;
      kept.add(at);
      length += growth;
    }
    let text = "";
    for (let at = 0; at < name.length; at++) text += kept.has(at) ? name[at] : isGap(at - 1) ? "" : "…";
    return text.replace(/\p{Surrogate}/gu, "");
  }
}

const taskNames = new Shortener(data.names);
const phaseNames = new Shortener(data.phases);
const poolNames = new Shortener(pools.map((pool) => pool.label));
const phaseLabels = new Shortener(rows.filter((row) => row.kind === "phase").map((row) => row.label));
for (const pool of pools) pool.laneNames = new Shortener(pool.taskRows.map((row) => row.label).filter(Boolean));
