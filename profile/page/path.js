
// The critical path: a row of its steps, and its course through the lanes.

const pathRow = rows.find((row) => row.kind === "path");
const stepNames = new Shortener(data.steps.map((step) => step.label));

// taskOf returns the task in which a step ran, if it has one.
const taskOf = (i) => data.steps[i].task && sentItem(data.steps[i].task);

describers.path = (row, i) => {
  const { index, label, via, length } = data.steps[i], task = taskOf(i);
  return [label, {
    Step: `${formatCount(index + 1)} of ${formatCount(data.steps.at(-1).index + 1)}`,
    Via: via,
    Worker: task && describe(task)[1].Worker,
    Start: formatTime(row.start(i)),
    "On the path": format(length),
  }];
};

// A step is pale if less than half of its stretch counts.
painters.path = (row, y, h) => {
  drawLabel(row.label, y + h / 2);
  visit(row, (first, next, x, w) => {
    let i = first;
    for (let other = first + 1; other < next; other++) if (data.steps[other].length > data.steps[i].length) i = other;
    const name = row.get(i, VALUE), alpha = data.steps[i].length < row.get(i, LENGTH) / 2 ? PALE : 1;
    const paint = name === NONE ? [theme.faded, PALE] : paintOf(name, alpha);
    drawBar(paint, data.steps[i].label, paint[1] === 1 ? theme.onTask : theme.text, stepNames, x, y, w, h);
  });
};

// drawCourse underlines the steps in their lanes, and joins each to the next.
function drawCourse() {
  if (!pathRow || !$("course").checked) return;
  const lines = new Path2D(), joins = new Path2D();
  let last = null;
  visit(pathRow, (i, next, x, w) => {
    const task = next === i + 1 && taskOf(i);
    if (!task || !isOpen(task.row)) return (last = null);
    const box = boxOf(task), y = box.y + box.h - 1;
    if (last) {
      joins.moveTo(last.x, last.y);
      joins.lineTo(x, y);
    }
    lines.moveTo(x, y);
    lines.lineTo(x + w, y);
    last = { x: x + w, y };
  });
  pen.strokeStyle = theme.text;
  pen.lineWidth = 2;
  pen.stroke(lines);
  pen.lineWidth = 1;
  pen.stroke(joins);
}

// goToStep zooms to a step, and selects its task if it has one.
function goToStep(i) {
  const step = { row: pathRow, i }, item = taskOf(i) ?? step;
  goTo(item, step);
}

$("course").parentElement.hidden = !(pathRow?.count > 1);
$("course").checked = pathRow?.count > 1;
$("course").addEventListener("change", redraw);
