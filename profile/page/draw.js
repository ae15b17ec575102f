
// Drawing. Only the rows in view are drawn, with a rectangle for every few
// pixels at most, however many tasks there are.

const pen = canvas.getContext("2d", { alpha: false });
const PALE = 0.4, FADED = 0.3; // how opaque a waiter is, and a task that the search passes over
let theme, frame;

function readTheme() {
  const style = getComputedStyle(document.body), read = (name) => style.getPropertyValue("--" + name).trim();
  theme = { font: style.fontFamily, tasks: read("tasks").split(/\s+/), onTask: read("on-task") };
  for (const name of ["panel", "text", "quiet", "line", "stripe", "accent", "phase", "queue", "alarm", "faded"]) theme[name] = read(name);
}

// The series with the most busy time get a color each, and the rest share the last.
const colorOf = (rank) => theme.tasks[Math.min(rank, theme.tasks.length - 1)];

// paintOf returns the color and opacity for a name. A search sets both aside.
function paintOf(name, alpha) {
  const rank = rankByName[name];
  if (!search.picked) return [colorOf(rank), alpha];
  if (!isPicked(name)) return [theme.faded, FADED];
  return [rank < theme.tasks.length - 1 ? colorOf(rank) : theme.tasks[0], 1];
}

function fill(color, x, y, w, h, alpha = 1) {
  pen.fillStyle = color;
  pen.globalAlpha = alpha;
  pen.fillRect(x, y, w, h);
  pen.globalAlpha = 1;
}

// write draws text, cut by names to fit the room. With no names it is squeezed.
function write(text, color, x, y, room, names) {
  const needed = pen.measureText(text).width;
  if (names && needed > room) {
    const letters = Math.floor(text.length * room / needed) - 1;
    if (letters < 5) return;
    text = names.shorten(text, letters);
  }
  pen.fillStyle = color;
  pen.fillText(text, x, y, room);
}

// visit calls paint(first, next, x, w) for each item in view, or for each run of
// them that ends within one pixel.
function visit(row, paint) {
  for (let i = row.firstEndingFrom(view.from); i < row.count && row.start(i) <= view.to;) {
    const { x, w } = boxOf({ row, i });
    const next = w < 1 ? Math.max(row.firstEndingFrom(timeOf(Math.floor(x) + 1)), i + 1) : i + 1;
    paint(i, next, w < 1 ? Math.floor(x) : x, Math.max(w, 1));
    i = next;
  }
}

function drawBar([color, alpha], text, textColor, names, x, y, w, h) {
  fill(color, x, y + 1, w > 4 ? w - 1 : w, h - 2, alpha);
  if (w > 36 && h > THIN) write(text, textColor, x + 5, y + h / 2, w - 9, names);
}

function drawLabel(text, y, names) { write(text, theme.quiet, MARGIN, y, left - MARGIN - 6, names); }

function drawPhases(row, y, h) {
  if (h > THIN) drawLabel(row.label, y + h / 2, phaseLabels);
  visit(row, (i, _, x, w) => drawBar([theme.phase], data.phases[row.get(i, VALUE)], theme.text, phaseNames, x, y, w, h));
}

function drawPauses(row, y, h) {
  drawLabel(row.label, y + h / 2);
  visit(row, (_, __, x, w) => fill(theme.alarm, x, y + 5, w, h - 10));
}

function drawPool(row, y, h) {
  fill(theme.line, 0, y + 2, width, 1);
  const peak = row.peak ?? row.highestDrawn;
  visit(row, (i, next, x, w) => {
    const bar = Math.max((h - 10) * row.highest(i, next) / peak, 1);
    fill(theme.queue, Math.floor(x), y + h - 2 - bar, Math.ceil(x + w) - Math.floor(x), bar);
  });
  if (peak > 0) drawLabel(`${row.peak === undefined ? "waiting" : "queue"}, peak ${formatCount(peak)}`, y + h - 7);

  const corners = row.folded ? [[2, -4], [7, 0], [2, 4]] : [[0, -2], [8, -2], [4, 3]];
  pen.beginPath();
  for (const [dx, dy] of corners) pen.lineTo(MARGIN + dx, y + 14 + dy);
  pen.fillStyle = theme.quiet;
  pen.fill();
  pen.font = `600 12px ${theme.font}`;
  write(row.label, theme.text, MARGIN + 13, y + 15, left - MARGIN - 19, poolNames);
}

// A fold is as high as its pool was busy.
function drawFold(row, y, h) {
  const lanes = row.pool.outerRows.length;
  drawLabel(plural(lanes, "lane"), y + h / 2);
  for (const { x, w, name, load, trouble } of stripsOf(row)) {
    const bar = Math.max((h - 6) * load / lanes, 2), [color, alpha] = paintOf(name, 1);
    fill(color, x, y + h - 4 - bar, w, bar, alpha);
    if (trouble) drawFoot(x, y, w + 1, h);
  }
}

const drawFoot = (x, y, w, h) => fill(theme.alarm, x, y + h - 4, Math.max(w - 1, 2), 3);

function drawTasks(row, y, h) {
  if (row.label) drawLabel(row.label, y + h / 2, row.pool.laneNames);
  for (let i = 0; i < row.lives?.length; i += 2) {
    const born = Math.max(xOf(row.lives[i]), left), gone = Math.min(xOf(row.lives[i + 1]), right);
    if (gone > born) fill(theme.line, born, y + 1, gone - born, h - 2);
  }
  // A strip is as strong as its worker was busy. One that the search picks goes on top.
  const drawStrip = ({ x, w, name, load, trouble }) => {
    const [color, alpha] = paintOf(name, PALE + (1 - PALE) * Math.round(4 * Math.min(load, 1)) / 4);
    fill(color, x, y + 1, w, h - 2, alpha);
    if (trouble) drawFoot(x, y, w + 1, h);
  };
  const isOnTop = (strip) => strip.trouble || isPicked(strip.name);
  stripsOf(row).filter((strip) => !isOnTop(strip)).forEach(drawStrip);
  const shortest = GRAIN * timePerPixel();
  for (let i = row.firstEndingFrom(view.from); i < row.count && row.start(i) <= view.to; i++) {
    if (row.get(i, LENGTH) < shortest) continue;
    const { x, w } = boxOf({ row, i }), name = row.get(i, VALUE);
    const paint = paintOf(name, row.get(i, BUSY) < row.get(i, LENGTH) / 2 ? PALE : 1);
    fill(theme.panel, x, y + 1, w, h - 2);
    drawBar(paint, data.names[name], paint[1] === 1 ? theme.onTask : theme.text, taskNames, x, y, w, h);
    if (isTrouble[row.get(i, OUTCOME)]) drawFoot(x, y, w, h);
  }
  stripsOf(row).filter(isOnTop).forEach(drawStrip);
}

const painters = { phase: drawPhases, gc: drawPauses, pool: drawPool, fold: drawFold, task: drawTasks };

// outline frames an item, if it is in view.
function outline(item, color, thickness) {
  const { row, i } = item;
  if (!isOpen(row) || (i !== NONE && (row.end(i) < view.from || row.start(i) > view.to))) return;
  const { x, y, w, h } = boxOf(item);
  [pen.strokeStyle, pen.lineWidth] = [color, thickness];
  pen.strokeRect(x, y + 0.5, Math.max(w, 1), h - 1);
}

// drawMarks draws what lies over the rows.
function drawMarks() {
  drawCourse();
  if (hovered && hovered.i !== NONE && hovered.row.kind !== "pool") outline(hovered, theme.text, 1);
  if (selected) outline(selected, theme.text, 2);
}

function ticks() {
  const least = timePerPixel() * Math.min(130, Math.max((right - left) / 4, 70));
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * [1, 2, 5, 10].find((n) => n * power >= least);
  const first = Math.ceil(view.from / step), count = Math.floor(view.to / step) - first + 1;
  return Array.from({ length: count }, (_, i) => ({ x: Math.round(xOf((first + i) * step)), text: format((first + i) * step, step) }));
}

function draw() {
  frame = 0;
  if (right <= left) return;
  const scrolled = scroller.scrollTop, marks = ticks();
  fill(theme.panel, 0, 0, width + 1, height + 1); // the canvas is rounded to device pixels
  if (view.from < data.from) fill(theme.faded, left, 0, Math.min(xOf(data.from), right) - left, height, 0.15);
  for (const { x } of marks) fill(theme.stripe, x, 0, 1, height);
  for (let i = rowIndexAt(scrolled + AXIS); openRows[i]?.top < scrolled + height; i++) {
    const row = openRows[i];
    pen.font = `11px ${theme.font}`;
    painters[row.kind](row, row.top - scrolled, row.height);
  }
  drawMarks();
  pen.font = `11px ${theme.font}`;
  fill(theme.panel, 0, 0, width, AXIS);
  fill(theme.line, 0, AXIS - 1, width, 1);
  for (const { x, text } of marks) {
    fill(theme.line, x, 6, 1, AXIS - 6);
    if (x + 4 + pen.measureText(text).width < width) write(text, theme.quiet, x + 4, AXIS / 2, width);
  }
}

function redraw() { frame ||= requestAnimationFrame(draw); }
