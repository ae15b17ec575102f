
// What is in view: the stretch of time, and where each row lies.

const canvas = $("canvas"), scroller = $("scroller");

const AXIS = 24, MARGIN = 10, THIN = 6; // pixels
const HEIGHTS = { phase: 22, gc: 18, path: 22, pool: 36, fold: 36, task: 22, minor: 16 };
const NARROWEST = 100; // nanoseconds

const whole = { from: data.earliest, to: Math.max(data.to, data.earliest + NARROWEST) };
const view = { ...whole };
let left, right, width, height; // times lie between left and right, and labels before
let openRows = []; // those that no fold hides

const xOf = (time) => left + (time - view.from) * (right - left) / (view.to - view.from);
const timeOf = (x) => view.from + (x - left) * (view.to - view.from) / (right - left);
const timePerPixel = () => (view.to - view.from) / (right - left);
const rowIndexAt = (y) => firstWhere(0, openRows.length, (i) => openRows[i].top + openRows[i].height > y);
const formatTime = (ns) => format(ns, Math.max((view.to - view.from) / 1000, 1));

// boxOf returns where an item lies on the canvas, cut off at its sides.
function boxOf({ row, i }) {
  const inside = (time) => Math.min(Math.max(xOf(time), left), right);
  const [x0, x1] = i === NONE ? [2, width - 2] : [inside(row.start(i)), inside(row.end(i))];
  return { x: x0, y: row.top - scroller.scrollTop, w: x1 - x0, h: row.height };
}

function show(from, length) {
  // Far from zero, a double cannot tell nanoseconds apart.
  length = Math.min(Math.max(length, NARROWEST, whole.to * 1e-12), whole.to - whole.from);
  view.from = Math.max(Math.min(from, whole.to - length), whole.from);
  view.to = view.from + length;
  $("range").textContent = `${formatTime(view.from)} to ${formatTime(view.to)}`;
  hover(null);
}

// zoom keeps the time at x where it is.
function zoom(factor, x = (left + right) / 2) {
  x = Math.max(x, left);
  const pivot = timeOf(x);
  show(view.from, (view.to - view.from) / factor);
  show(pivot - (x - left) * timePerPixel(), view.to - view.from);
}

const pan = (pixels) => show(timeOf(left + pixels), view.to - view.from);

// fit shows the stretch for which the timeline has every task, if there is one.
function fit() {
  const from = data.from < data.to ? data.from : whole.from;
  show(from, whole.to - from);
}

function zoomTo({ row, i }) {
  const length = Math.max(row.get(i, LENGTH) * 1.5, NARROWEST);
  show((row.start(i) + row.end(i) - length) / 2, length);
}

// reveal unfolds, pans and scrolls as little as brings an item into view.
function reveal({ row, i }) {
  if (row.kind === "task" && row.pool.folded) fold([row.pool], false);
  const length = view.to - view.from;
  if (i !== NONE && (row.end(i) < view.from || row.start(i) > view.to)) show(row.start(i) - length / 2, length);
  scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, row.top + row.height + 8 - height), row.top - AXIS - 4);
}

function fold(which, folded) {
  for (const pool of which) pool.folded = folded;
  layOut();
}

const heightOf = (row) => (!row.minor ? HEIGHTS[row.kind] : $("expand").checked ? HEIGHTS.minor : THIN);
const isOpen = (row) => (row.kind === "task" ? !row.pool.folded : row.kind !== "fold" || row.pool.folded);

function layOut() {
  openRows = rows.filter(isOpen);
  let top = AXIS + 4;
  for (const row of openRows) {
    row.top = top;
    row.height = heightOf(row);
    top += row.height;
  }
  $("sheet").style.height = top + 8 + "px";
  $("fold").textContent = pools.every((pool) => pool.folded) ? "Unfold" : "Fold";
  if (selected && !isOpen(selected.row)) select({ row: selected.row.pool, i: NONE });
  hover(null);
  resize();
}

function resize() {
  const density = devicePixelRatio;
  canvas.style.height = "0"; // or it would prop up a scroller that has shrunk
  [width, height] = [scroller.clientWidth, scroller.clientHeight];
  [left, right] = [Math.round(Math.min(200, width * 0.33)), width - MARGIN];
  canvas.style.height = height + "px";
  [canvas.width, canvas.height] = [Math.round(width * density), Math.round(height * density)];
  pen.scale(density, density);
  pen.textBaseline = "middle";
  draw();
}
