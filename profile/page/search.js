
// Picking out tasks by name, from the search box or the legend.

const search = {
  picked: null, // for each name, whether it matches; null if nothing is sought
  exact: null, // the name that was clicked, if it was not typed
  serial: 0, // counts the searches
};

const isPicked = (name) => search.picked?.[name] ?? false;

function setSearch(matches, exact = null) {
  Object.assign(search, { picked: matches && data.names.map(matches), exact, serial: search.serial + 1 });
  let count = 0, busy = 0, total = 0;
  search.picked?.forEach((picked, name) => {
    if (!picked) return;
    count += countByName[name];
    busy += busyByName[name];
    total += Math.max(data.totals[name] ?? 0, countByName[name]);
  });
  const rest = total > count ? `, of ${data.capped ? "at least " : ""}${formatCount(total)} in the whole run` : "";
  $("matches").textContent = matches ? `${plural(count, "task")}${count ? ", busy " + format(busy) : ""}${rest}` : "";
  $("steps").hidden = count === 0;
  for (const button of $("legend").querySelectorAll("button")) button.ariaPressed = String(button.title === exact);
  redraw();
}

// pickName picks the tasks of one name or series, or lets them go if they are picked.
function pickName(name) {
  const again = search.exact === name;
  $("search").value = again ? "" : name;
  if (again) setSearch(null);
  else setSearch((text, other) => text === name || seriesOf(other).label === name, name);
}

// stepToMatch goes to the picked task that starts next after the selected one, or
// with a step of -1 before it. It wraps around.
function stepToMatch(step) {
  const matches = [];
  for (const row of taskRows) {
    for (let i = 0; i < row.count; i++) if (isPicked(row.get(i, VALUE))) matches.push({ row, i });
  }
  if (matches.length === 0) return;
  matches.sort((a, b) => a.row.start(a.i) - b.row.start(b.i));
  const at = matches.findIndex(({ row, i }) => row === selected?.row && i === selected.i);
  goTo(matches.at(at === NONE ? Math.min(step, 0) : (at + step) % matches.length));
}

function drawLegend() {
  const colors = theme.tasks.length, named = allSeries.length > colors ? colors - 1 : allSeries.length;
  const items = allSeries.slice(0, named).map(({ label: name }) => {
    const button = Object.assign(element("button", taskNames.shorten(name, 32)), { title: name, ariaLabel: name });
    button.ariaPressed = String(name === search.exact);
    button.addEventListener("click", () => pickName(name));
    return button;
  });
  if (named < allSeries.length) items.push(element("span", "others"));
  items.forEach((item, rank) => item.style.setProperty("--color", colorOf(rank)));
  $("legend").replaceChildren(...items);
}

$("search").addEventListener("input", () => {
  const sought = $("search").value.trim().toLowerCase();
  setSearch(sought ? (name) => name.toLowerCase().includes(sought) : null);
});
$("search").addEventListener("keydown", (event) => {
  if (event.key === "Enter") stepToMatch(event.shiftKey ? -1 : 1);
});
$("previous").addEventListener("click", () => stepToMatch(-1));
$("next").addEventListener("click", () => stepToMatch(1));
