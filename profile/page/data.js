"use strict";

// The timeline's rows and their items. pagedata.go describes the data.
// An item is passed about as { row, i }, where an i of NONE means the row itself.

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
for (const list of ["names", "totals", "phases", "workers", "slowest", "steps"]) data[list] ??= [];

const NONE = -1;
const START = 0, LENGTH = 1, VALUE = 2, PHASE = 3, OUTCOME = 4, WAIT = 5, BUSY = 6, WORKER = 7, HELD = 8, HOLDER = 9;
const FIELDS = { phase: 3, gc: 2, path: 3, pool: 3, task: 10, fold: 1 };

// A Row's items are in order and do not overlap.
class Row {
  constructor({ items, ...rest }) {
    Object.assign(this, rest);
    this.items = items ?? [];
    this.fields = FIELDS[this.kind];
    this.count = this.items.length / this.fields;
  }
  get(i, field) { return this.items[i * this.fields + field]; }
  start(i) { return this.get(i, START); }
  end(i) { return this.get(i, START) + this.get(i, LENGTH); }

  // firstEndingFrom returns count if every item ends before time.
  firstEndingFrom(time) { return firstWhere(0, this.count, (i) => this.end(i) >= time); }

  // nearest returns the item that is closest to time, or NONE if it is further than slack.
  nearest(time, slack) {
    const next = this.firstEndingFrom(time);
    const ahead = next < this.count ? Math.max(this.start(next) - time, 0) : Infinity;
    const behind = next > 0 ? time - this.end(next - 1) : Infinity;
    if (this.count === 0 || Math.min(ahead, behind) > slack) return NONE;
    return ahead <= behind ? next : next - 1;
  }

  highest(lo, hi) {
    let value = 0;
    for (let i = lo; i < hi; i++) value = Math.max(value, this.get(i, VALUE));
    return value;
  }
}

// firstWhere finds by halving the first index from which test holds, or else hi.
function firstWhere(lo, hi, test) {
  while (lo < hi) {
    const middle = (lo + hi) >> 1;
    if (test(middle)) hi = middle;
    else lo = middle + 1;
  }
  return lo;
}

// Each pool's row is followed by a "fold" row, which stands in for its lanes
// while it is folded, and then by those.
const rows = [], pools = [];
const sentRows = data.rows.map((sent) => new Row(sent));
for (const row of sentRows) {
  if (row.kind === "task") {
    row.pool = pools.at(-1);
    row.lane = row.label || rows.at(-1).lane;
    row.pool.taskRows.push(row);
    if (!row.nested) row.pool.outerRows.push(row);
  }
  rows.push(row);
  if (row.kind === "pool") {
    pools.push(Object.assign(row, { pool: row, taskRows: [], outerRows: [], highestDrawn: row.highest(0, row.count) }));
    rows.push(new Row({ kind: "fold", pool: row }));
  }
}
const taskRows = rows.filter((row) => row.kind === "task");

// sentItem turns a pageItem into an item.
const sentItem = ([row, i]) => ({ row: sentRows[row], i });

// A task is in trouble if it ended without completing.
const isTrouble = data.outcomes.map((outcome) => outcome !== "completed" && outcome !== "running");
