
// The tables: sorting, and the names that lead to the timeline.

const collator = new Intl.Collator(undefined, { numeric: true });

// A click on a column's head sorts by it: names from A, figures from the largest.
// A second turns that round, and a third brings back the first order. A cell with
// no value goes last either way.
for (const table of document.querySelectorAll("table")) {
  const heads = [...table.tHead.rows[0].cells], body = table.tBodies[0], unsorted = [...body.rows];
  heads.forEach((head, column) => head.addEventListener("click", () => {
    const isText = head.classList.contains("text");
    const orders = isText ? ["ascending", "descending"] : ["descending", "ascending"];
    const order = orders[orders.indexOf(head.ariaSort) + 1] ?? null;
    for (const other of heads) other.ariaSort = other === head ? order : null;

    const isAbsent = (cell) => !("value" in cell.dataset);
    const byValue = isText ? (a, b) => collator.compare(a.textContent, b.textContent) : (a, b) => a.dataset.value - b.dataset.value;
    const compare = (a, b) => isAbsent(a) - isAbsent(b) || (isAbsent(a) ? 0 : (order === "ascending" ? 1 : -1) * byValue(a, b));
    body.replaceChildren(...(order ? unsorted.toSorted((a, b) => compare(a.cells[column], b.cells[column])) : unsorted));
  }));
}

// leadsTo makes a click anywhere in a button's row show something on the timeline.
function leadsTo(button, go) {
  const row = button.closest("tr");
  row.addEventListener("click", () => {
    if (!getSelection().isCollapsed && row.contains(getSelection().anchorNode)) return; // it is being copied
    go();
    canvas.focus({ preventScroll: true });
  });
}

document.querySelectorAll(".shows-span").forEach((button, n) => leadsTo(button, () => goTo(sentItem(data.slowest[n]))));
for (const button of document.querySelectorAll(".shows-step")) leadsTo(button, () => goToStep(Number(button.value)));

for (const button of document.querySelectorAll(".picks-name")) {
  button.addEventListener("click", () => {
    pickName(button.textContent);
    $("timeline").scrollIntoView({ block: "nearest" });
  });
}
