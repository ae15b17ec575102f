
// The keyboard, while the timeline has the focus.

// focusX returns where the selected item is, or else the middle of the view.
function focusX() {
  const box = selected && selected.i !== NONE ? boxOf(selected) : { x: left, w: right - left };
  return box.x + box.w / 2;
}

function moveTo(item) {
  reveal(item);
  select(item);
}

// moveDown selects in the next row the item in view that is nearest in time. A row
// with none is passed over if it has no label.
function moveDown(step) {
  const time = timeOf(focusX());
  let at = selected ? openRows.indexOf(selected.row) + step : rowIndexAt(scroller.scrollTop + AXIS + 4);
  for (; openRows[at]; at += step) {
    const row = openRows[at];
    let i = row.kind === "pool" ? NONE : row.nearest(time, Infinity);
    if (i !== NONE && (row.end(i) < view.from || row.start(i) > view.to)) i = NONE;
    if (i !== NONE || row.label) return moveTo({ row, i });
  }
}

// moveAlong selects the next item in the row, or pans if there is none to start from.
function moveAlong(step, event) {
  if (!selected?.row.count || event.shiftKey) return pan(120 * step);
  const { row, i } = selected;
  moveTo({ row, i: i === NONE ? row.nearest(timeOf(focusX()), Infinity) : Math.min(Math.max(i + step, 0), row.count - 1) });
}

function enter() {
  if (!selected) return;
  const { row, i } = selected;
  if (i !== NONE) zoomTo(selected);
  else if (row.kind !== "task" && row.pool) fold([row.pool], !row.pool.folded);
}

const keys = {
  "+": () => zoom(2, focusX()),
  "=": () => zoom(2, focusX()),
  "-": () => zoom(0.5, focusX()),
  0: fit,
  "/": () => $("search").focus(),
  ArrowUp: () => moveDown(-1),
  ArrowDown: () => moveDown(1),
  ArrowLeft: (event) => moveAlong(-1, event),
  ArrowRight: (event) => moveAlong(1, event),
  Enter: enter,
  Escape: () => select(null),
};

canvas.addEventListener("keydown", (event) => {
  if (!Object.hasOwn(keys, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
  keys[event.key](event);
  event.preventDefault();
});
