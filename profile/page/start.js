
// The toolbar, and the first frame.

const TALLEST_POOL = 600, TALLEST_SHEET = 2000; // pixels; what is taller starts folded

$("zoom-in").addEventListener("click", keys["+"]);
$("zoom-out").addEventListener("click", keys["-"]);
$("zoom-reset").addEventListener("click", fit);
$("expand").addEventListener("change", layOut);
$("fold").addEventListener("click", () => fold(pools, !pools.every((pool) => pool.folded)));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  readTheme();
  drawLegend();
  redraw();
});

const minorRows = rows.filter((row) => row.minor).length;
$("expand").checked = minorRows <= 6;
$("expand").parentElement.hidden = minorRows === 0;
$("fold").hidden = pools.length === 0;
$("search").value = ""; // a browser may bring back what was typed before a reload

const heightOfAll = (some) => some.reduce((sum, row) => sum + heightOf(row), 0);
for (const pool of pools) pool.folded = heightOfAll(pool.taskRows) > TALLEST_POOL;
if (heightOfAll(rows.filter(isOpen)) > TALLEST_SHEET) {
  for (const pool of pools) pool.folded = heightOfAll(pool.taskRows) > 2 * HEIGHTS.fold;
}

readTheme();
drawLegend();
fit();
layOut();
new ResizeObserver(resize).observe(scroller);
