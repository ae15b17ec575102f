
// The mouse, the wheel and fingers.

// itemAt returns the item under the pointer, or else one within slack pixels.
// A label stands for its row, and so does all of a fold.
function itemAt({ offsetX: x, offsetY: y }, slack) {
  const row = openRows[rowIndexAt(y + scroller.scrollTop)];
  if (!row || y < AXIS) return null;
  if (x < left || row.kind === "fold") return { row, i: NONE, x };
  const i = row.nearest(timeOf(x), slack * timePerPixel());
  return i === NONE ? null : { row, i };
}

const pressed = new Map(); // where each pointer that is down was last seen, by its id
let travelled = 0; // since the first of them came down; a click hardly moves
let held; // the time under them, their spread and the view's length, when one last came or went

// grip returns the middle of the pointers that are down, and how far they spread.
function grip() {
  const [a, b = a] = pressed.values();
  return { x: (a.x + b.x) / 2, y: (a.y + b.y) / 2, spread: Math.hypot(a.x - b.x, a.y - b.y) };
}

function takeHold() {
  if (pressed.size > 0) held = { time: timeOf(grip().x), spread: grip().spread, length: view.to - view.from };
}

function release({ pointerId }) {
  const wasPressed = pressed.delete(pointerId);
  takeHold();
  return wasPressed;
}

canvas.addEventListener("pointerdown", (event) => {
  if (event.button !== 0) return;
  travelled = pressed.size === 0 ? 0 : Infinity;
  pressed.set(event.pointerId, { x: event.offsetX, y: event.offsetY });
  takeHold();
  canvas.setPointerCapture(event.pointerId);
});

canvas.addEventListener("pointermove", (event) => {
  if (!pressed.has(event.pointerId)) return hover(itemAt(event, 3), event);
  const before = grip();
  pressed.set(event.pointerId, { x: event.offsetX, y: event.offsetY });
  const now = grip();
  travelled += Math.hypot(now.x - before.x, now.y - before.y);
  show(view.from, held.spread > 0 && now.spread > 0 ? held.length * held.spread / now.spread : held.length);
  show(held.time - (now.x - left) * timePerPixel(), view.to - view.from);
});

canvas.addEventListener("pointerup", (event) => {
  const slack = event.pointerType === "mouse" ? 3 : 12;
  if (!release(event) || travelled > slack) return;
  const item = itemAt(event, slack);
  if (item?.row.pool && item.row.kind !== "task" && event.offsetX < left) fold([item.row.pool], !item.row.pool.folded);
  select(item && !isOpen(item.row) ? { row: item.row.pool, i: NONE } : item);
});

canvas.addEventListener("pointercancel", release);
canvas.addEventListener("pointerleave", () => hover(null));
canvas.addEventListener("dblclick", (event) => {
  if (event.offsetX >= left) zoom(event.shiftKey ? 0.25 : 4, event.offsetX);
});

// One finger may scroll the page, but two belong to the timeline.
canvas.addEventListener("touchmove", (event) => {
  if (event.targetTouches.length > 1 && event.cancelable) event.preventDefault();
}, { passive: false });

canvas.addEventListener("wheel", (event) => {
  if (event.ctrlKey || event.metaKey) zoom(2 ** (-Math.max(Math.min(event.deltaY, 50), -50) / 70), event.offsetX);
  else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX);
  else return; // the page scrolls
  event.preventDefault();
}, { passive: false });

scroller.addEventListener("scroll", () => hover(null));
