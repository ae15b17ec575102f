"use strict";

// A click on a column's head sorts by it: names from A, figures from the largest.
for (const table of document.querySelectorAll("table")) {
  const collator = new Intl.Collator(undefined, { numeric: true });
  const heads = [...table.tHead.rows[0].cells];
  heads.forEach((head, column) => head.addEventListener("click", () => {
    const isText = column < Number(table.dataset.textColumns);
    const ascending = head.ariaSort ? head.ariaSort === "descending" : isText;
    for (const other of heads) other.ariaSort = null;
    head.ariaSort = ascending ? "ascending" : "descending";

    const compare = isText
      ? (a, b) => collator.compare(a.textContent, b.textContent)
      : (a, b) => a.dataset.value - b.dataset.value;
    const body = table.tBodies[0];
    const rows = [...body.rows].sort((a, b) => (ascending ? 1 : -1) * compare(a.cells[column], b.cells[column]));
    body.replaceChildren(...rows);
  }));
}
