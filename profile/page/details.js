
// The facts about an item: in a tooltip for the one under the mouse, and in a
// panel for the one that is selected.

let hovered = null, selected = null;

const timing = (row, i, label) => ({ Start: formatTime(row.start(i)), [label]: format(row.get(i, LENGTH)) });

// Each describer returns a title and its facts. A fact that is undefined is left out.
const describers = {
  phase: (row, i) => [data.phases[row.get(i, VALUE)], { Within: data.phases[data.parents[row.get(i, VALUE)]], ...timing(row, i, "Wall") }],
  gc: (row, i) => ["GC pause, of the whole process", timing(row, i, "Length")],
  pool: (row, i) => [row.label, { [row.peak === undefined ? "Waiting" : "Queued"]: formatCount(row.get(i, VALUE)), ...timing(row, i, "For") }],
  task: (row, i) => [data.names[row.get(i, VALUE)], {
    Worker: data.workers[row.get(i, WORKER)] ?? row.lane,
    Phase: data.phases[row.get(i, PHASE)],
    Queued: format(row.get(i, WAIT) - row.get(i, HELD)),
    Held: row.get(i, HELD) ? `${format(row.get(i, HELD))} by ${data.holders[row.get(i, HOLDER)]}` : undefined,
    ...timing(row, i, data.outcomes[row.get(i, OUTCOME)] === "running" ? "Ran so far" : "Ran"),
    Busy: format(row.get(i, BUSY)),
    Outcome: data.outcomes[row.get(i, OUTCOME)],
  }],
};

function describe({ row, i, x }) {
  if (i !== NONE) return describers[row.kind](row, i);
  if (row.kind === "task") return [row.lane, { Pool: row.pool.label, Tasks: formatCount(row.count) }];
  if (!row.pool) return [row.label, {}];
  const { label, outerRows, peak } = row.pool, [strip] = row.kind === "fold" && x >= left ? foldStrips(row.pool, x, x + GRAIN) : [];
  if (strip) return [label, { At: formatTime(timeOf(x)), Running: strip.load.toFixed(1), Mostly: seriesOf(strip.name).label }];
  return [label, { Lanes: formatCount(outerRows.length), "Peak queued": peak === undefined ? peak : formatCount(peak) }];
}

function factList(facts) {
  const list = element("dl");
  for (const [label, value] of Object.entries(facts)) {
    if (value !== undefined) list.appendChild(element("div")).append(element("dt", label), element("dd", value));
  }
  return list;
}

// hover shows the tooltip beside a pointer event, or hides it if there is no item.
function hover(item, event) {
  const tooltip = $("tooltip");
  hovered = item;
  tooltip.hidden = !item;
  redraw();
  if (!item) return;
  const [title, facts] = describe(item);
  tooltip.replaceChildren(element("strong", title), factList(facts));
  const beside = (at, size, room) => Math.max(at + 14 + size > room ? at - 14 - size : at + 14, 0) + "px";
  tooltip.style.left = beside(event.clientX, tooltip.offsetWidth, document.documentElement.clientWidth);
  tooltip.style.top = beside(event.clientY, tooltip.offsetHeight, innerHeight);
}

function select(item) {
  selected = item;
  $("details").hidden = !item;
  redraw();
  if (!item) return;
  const [title, facts] = describe(item), isItem = item.i !== NONE;
  $("facts").replaceChildren(element("strong", title), factList(facts));
  $("zoom-to").hidden = !isItem;
  $("pick-name").hidden = !isItem || item.row.kind !== "task";
}

// goTo selects an item and scrolls to it, and zooms to it or to a part of it.
function goTo(item, part = item) {
  zoomTo(part);
  reveal(item);
  select(item);
  $("chart").scrollIntoView({ block: "nearest" });
}

$("zoom-to").addEventListener("click", () => goTo(selected));
$("pick-name").addEventListener("click", () => pickName(data.names[selected.row.get(selected.i, VALUE)]));
$("close").addEventListener("click", () => {
  select(null);
  canvas.focus({ preventScroll: true });
});
