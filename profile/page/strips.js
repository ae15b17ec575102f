
// What fills a row where its tasks are too small to draw one by one.

const GRAIN = 3; // the width of a strip, in pixels

const timeByName = new Float64Array(data.names.length); // all zero between strips

// strips sums up some rows for each GRAIN of pixels from x0 to x1 that has a task
// shorter than longest. A strip's name is the one that took most of its time,
// among those that the search picks if it has any; with no search, a series counts
// as its first name. Its load is how many of the rows were in a task, on average.
function strips(taskRows, longest, x0 = left, x1 = right) {
  const result = [], names = [];
  const cursors = taskRows.map((row) => row.firstEndingFrom(timeOf(x0)));
  for (let x = x0; x < x1; x += GRAIN) {
    const w = Math.min(GRAIN, x1 - x), from = timeOf(x), to = timeOf(x + w);
    let filled = 0, trouble = false;
    for (let r = 0; r < taskRows.length; r++) {
      const row = taskRows[r];
      let i = cursors[r];
      for (; i < row.count && (row.start(i) < to || (x + w === x1 && row.start(i) === to)); i++) {
        const time = Math.min(row.end(i), to) - Math.max(row.start(i), from);
        filled += time;
        if (row.get(i, LENGTH) < longest) {
          const name = search.picked ? row.get(i, VALUE) : seriesOf(row.get(i, VALUE)).names[0];
          if (timeByName[name] === 0) names.push(name);
          timeByName[name] += Math.max(time, Number.MIN_VALUE); // a task that took no time still shows
          trouble ||= isTrouble[row.get(i, OUTCOME)];
        }
        if (row.end(i) > to) break;
      }
      cursors[r] = i;
    }
    if (names.length > 0) result.push({ x, w, name: takeWinner(names), load: filled / (to - from), trouble });
  }
  return result;
}

// takeWinner empties names and timeByName.
function takeWinner(names) {
  let winner = names[0];
  for (const name of names) {
    if ((isPicked(name) - isPicked(winner) || timeByName[name] - timeByName[winner]) > 0) winner = name;
  }
  for (const name of names) timeByName[name] = 0;
  names.length = 0;
  return winner;
}

// stripsOf returns the strips of a task row or a fold. It keeps them until the
// view or the search changes, so that hovering and scrolling cost little.
function stripsOf(row) {
  const key = [view.from, view.to, left, right, search.serial].join();
  if (row.stripsKey !== key) {
    row.stripsKey = key;
    row.strips = row.kind === "fold" ? foldStrips(row.pool) : strips([row], GRAIN * timePerPixel());
  }
  return row.strips;
}

// A nested task adds nothing to a pool's load, but a search must find it.
function foldStrips(pool, x0, x1) {
  const outer = strips(pool.outerRows, Infinity, x0, x1);
  if (search.picked && pool.taskRows.length > pool.outerRows.length) {
    const names = new Map(strips(pool.taskRows, Infinity, x0, x1).map(({ x, name }) => [x, name]));
    for (const strip of outer) strip.name = names.get(strip.x);
  }
  return outer;
}
