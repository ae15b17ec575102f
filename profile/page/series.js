
// A series is the tasks of one color: those of a name, or of all the keys of a
// rule, as "parse(…)". A graph gives each task a name of its own, and the few
// colors would otherwise go to single tasks.

const FEW_NAMES = 8; // so many have a color each

// Of each name: its tasks on the timeline, and their busy time.
const countByName = new Float64Array(data.names.length), busyByName = new Float64Array(data.names.length);
for (const row of taskRows) {
  for (let i = 0; i < row.count; i++) {
    countByName[row.get(i, VALUE)]++;
    busyByName[row.get(i, VALUE)] += row.get(i, BUSY);
  }
}

// findSeries returns them with the busiest first, as the names are.
function findSeries() {
  const byLabel = new Map();
  data.names.forEach((text, name) => {
    const label = data.names.length > FEW_NAMES ? text.replace(/^([^(]+)\(.*\)$/s, "$1(…)") : text;
    const series = byLabel.get(label);
    if (series) Object.assign(series, { label, busy: series.busy + busyByName[name] }).names.push(name);
    else byLabel.set(label, { label: text, busy: busyByName[name], names: [name] });
  });
  const all = [...byLabel.values()];
  return all.length < data.names.length ? all.sort((a, b) => b.busy - a.busy) : all;
}

const allSeries = findSeries(), rankByName = new Int32Array(data.names.length);
allSeries.forEach(({ names }, rank) => names.forEach((name) => (rankByName[name] = rank)));

const seriesOf = (name) => allSeries[rankByName[name]];
