
// The timeline. html.go describes its data.
//
// A frame's cost follows the pixels and not the tasks: only the rows in view
// are drawn, and the tasks within a few pixels are skipped in a few strides.
(() => {
  const $ = (id) => document.getElementById(id);
  const data = JSON.parse($("data").textContent);
  const canvas = $("canvas"), scroller = $("scroller"), tooltip = $("tooltip");
  const pen = canvas.getContext("2d", { alpha: false });

  const AXIS = 24, MARGIN = 10, THIN = 6, GRAIN = 3, NARROWEST = 100; // the last in nanoseconds
  const PALE = "66"; // the alpha to add to a #rrggbb color
  const START = 0, LENGTH = 1, VALUE = 2, PHASE = 3, OUTCOME = 4, WAIT = 5, BUSY = 6;
  const kinds = {
    phase: { fields: 3, height: 22, draw: drawPhases, describe: describePhase },
    gc: { fields: 2, height: 18, draw: drawPauses, describe: describePause },
    queue: { fields: 3, height: 36, draw: drawQueue, describe: describeQueue },
    task: { fields: 7, height: 22, draw: drawTasks, describe: describeTask },
    nest: { fields: 7, height: 16, draw: drawTasks, describe: describeTask },
  };

  // A Row's items are in order and do not overlap.
  class Row {
    constructor({ kind, label, items, life }, above) {
      this.kind = kinds[kind];
      this.label = label;
      this.lane = label || above?.lane;
      this.life = life;
      this.items = items ?? [];
      this.count = this.items.length / this.kind.fields;
      // Element i of these sums up the items before item i: their lengths, and the
      // tasks that ended without completing.
      this.before = [0];
      this.troubles = [0];
      for (let i = 0; i < this.count; i++) {
        this.before.push(this.before[i] + this.get(i, LENGTH));
        if (this.kind.draw !== drawTasks) continue;
        const outcome = data.outcomes[this.get(i, OUTCOME)];
        this.troubles.push(this.troubles[i] + (outcome === "completed" || outcome === "running" ? 0 : 1));
      }
      this.peak = this.kind === kinds.queue ? this.highest(0, this.count) : 0;
    }
    get(i, field) { return this.items[i * this.kind.fields + field]; }
    end(i) { return this.get(i, START) + this.get(i, LENGTH); }

    // firstEndingFrom looks from item lo on, and is quickest when the answer is near.
    firstEndingFrom(time, lo = 0) {
      for (let stride = 1; lo < this.count && this.end(lo) < time;) {
        if (lo + stride < this.count && this.end(lo + stride) < time) {
          lo += stride;
          stride *= 2;
        } else if (stride > 1) {
          stride = Math.max(stride >> 2, 1);
        } else {
          lo++;
        }
      }
      return lo;
    }

    highest(lo, hi) {
      let value = 0;
      for (let i = lo; i < hi; i++) value = Math.max(value, this.get(i, VALUE));
      return value;
    }

    // visit calls paint(first, next, x, width, small) for each item in view, or for
    // each run of small ones that lie within one grain of pixels.
    visit(grain, paint) {
      for (let i = this.firstEndingFrom(view.from); i < this.count && this.get(i, START) <= view.to;) {
        const x0 = Math.max(xOf(this.get(i, START)), left), x1 = Math.min(xOf(this.end(i)), right);
        const small = x1 - x0 < grain, cell = x0 - (x0 - left) % grain;
        const next = small ? this.firstEndingFrom(timeOf(cell + grain), i + 1) : i + 1;
        paint(i, next, small ? Math.round(cell) : x0, small ? grain : x1 - x0, small);
        i = next;
      }
    }

    // filledUpTo returns how much its items take of all the time before this one.
    // Those before item lo must have ended by then.
    filledUpTo(time, lo) {
      const i = this.firstEndingFrom(time, lo);
      return this.before[i] + (i < this.count ? Math.max(time - this.get(i, START), 0) : 0);
    }
  }

  const rows = [];
  for (const row of data.rows) rows.push(new Row(row, rows.at(-1)));
  const whole = { from: data.from, to: Math.max(data.to, data.from + NARROWEST) };
  const view = { ...whole };
  let left, right, width, height, theme, hovered, frame;

  const xOf = (time) => left + (time - view.from) * (right - left) / (view.to - view.from);
  const timeOf = (x) => view.from + (x - left) * (view.to - view.from) / (right - left);
  const rowIndexAt = (y) => rows.findIndex((row) => row.top + row.height > y);
  // The names with the most busy time get a color each, and the rest share the last.
  const colorOf = (name) => theme.tasks[Math.min(name, theme.tasks.length - 1)];

  // format gives three digits, or as many as tell apart times that are step apart.
  function format(ns, step) {
    const [size, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([size]) => ns >= size) ?? [1, "ns"];
    const decimals = Math.ceil(Math.log10(size / (step ?? Math.max(ns / 100, 1))) - 1e-9);
    return ns === 0 ? "0" : Number((ns / size).toFixed(Math.max(decimals, 0))) + unit;
  }
  const formatTime = (ns) => format(ns, Math.max((view.to - view.from) / 1000, 1));

  // Drawing.

  function fill(color, x, y, w, h) {
    pen.fillStyle = color;
    pen.fillRect(x, y, w, h);
  }

  // write draws as much of text as fits: its start, or with keepTail its end.
  function write(text, color, x, y, room, keepTail) {
    const needed = pen.measureText(text).width;
    if (needed > room) {
      const letters = [...text], keep = Math.floor(letters.length * room / needed) - 2;
      if (keep < 3) return;
      text = keepTail ? "…" + letters.slice(-keep).join("") : letters.slice(0, keep).join("") + "…";
    }
    pen.fillStyle = color;
    pen.fillText(text, x, y, room);
  }

  function drawBox(color, text, textColor, x, y, w, h) {
    fill(color, x, y + 1, w > 4 ? w - 1 : w, h - 2);
    if (w > 36 && h > THIN) write(text, textColor, x + 5, y + h / 2, w - 9);
  }

  function drawPhases(row, y, h) {
    row.visit(1, (i, _, x, w) => drawBox(theme.phase, data.phases[row.get(i, VALUE)], theme.text, x, y, w, h));
  }

  function drawPauses(row, y, h) {
    row.visit(1, (_, __, x, w) => fill(theme.alarm, x, y + 5, w, h - 10));
  }

  function drawQueue(row, y, h) {
    fill(theme.line, 0, y + 2, width, 1);
    if (row.peak === 0) return;
    row.visit(1, (i, next, x, w) => {
      const bar = Math.max((h - 10) * row.highest(i, next) / row.peak, 1);
      fill(theme.queue, Math.floor(x), y + h - 2 - bar, Math.ceil(x + w) - Math.floor(x), bar);
    });
    write(`queue, peak ${row.peak.toLocaleString("en")}`, theme.quiet, MARGIN, y + h - 7, left - 2 * MARGIN);
  }

  function drawTasks(row, y, h) {
    if (row.life) {
      const [born, gone] = row.life.map((time) => Math.min(Math.max(xOf(time), left), right));
      fill(theme.line, born, y + 1, gone - born, h - 2);
    }
    // Small tasks are drawn as strips, as strong as the worker was busy.
    // Neighbors that look alike share one.
    let strip = { from: 0, to: 0 };
    const drawStrip = () => {
      if (!strip.color) return;
      pen.globalAlpha = strip.alpha;
      fill(strip.color, strip.from, y + 1, strip.to - strip.from, h - 2);
      pen.globalAlpha = 1;
    };
    const feet = [];
    row.visit(GRAIN, (i, next, x, w, small) => {
      const name = row.get(i, VALUE), color = colorOf(name);
      if (!small) {
        const waited = row.get(i, BUSY) < row.get(i, LENGTH) / 2;
        drawBox(waited ? color + PALE : color, data.names[name], waited ? theme.text : theme.onTask, x, y, w, h);
      } else if (x >= strip.to) {
        const from = timeOf(x), to = timeOf(x + w);
        const busy = (row.filledUpTo(to, next - 1) - row.filledUpTo(from, Math.max(i - 1, 0))) / (to - from);
        const alpha = 0.4 + 0.15 * Math.round(4 * Math.min(busy, 1));
        if (x === strip.to && color === strip.color && alpha === strip.alpha) {
          strip.to += w;
        } else {
          drawStrip();
          strip = { from: x, to: x + w, color, alpha };
        }
      }
      if (row.troubles[next] > row.troubles[i]) feet.push([x, w]);
    });
    drawStrip();
    for (const [x, w] of feet) fill(theme.alarm, x, y + h - 4, Math.max(w - 1, 2), 3);
  }

  function ticks() {
    const least = (view.to - view.from) * 130 / (right - left);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * [1, 2, 5, 10].find((n) => n * power >= least);
    const first = Math.ceil(view.from / step), count = Math.floor(view.to / step) - first + 1;
    return Array.from({ length: count }, (_, i) => ({ x: Math.round(xOf((first + i) * step)), text: format((first + i) * step, step) }));
  }

  function draw() {
    frame = 0;
    const scrolled = scroller.scrollTop, marks = ticks();
    fill(theme.panel, 0, 0, width + 1, height + 1); // the canvas is rounded to device pixels
    for (const { x } of marks) fill(theme.stripe, x, 0, 1, height);
    for (let i = rowIndexAt(scrolled + AXIS); rows[i]?.top < scrolled + height; i++) {
      const row = rows[i], y = row.top - scrolled, h = row.height, isPool = row.kind === kinds.queue;
      pen.font = `${isPool ? "600 12px" : "11px"} ${theme.font}`;
      write(row.label, isPool ? theme.text : theme.quiet, MARGIN, isPool ? y + 15 : y + h / 2, left - 2 * MARGIN, true);
      pen.font = `11px ${theme.font}`;
      row.kind.draw(row, y, h);
    }
    if (hovered && hovered.row.kind !== kinds.queue) {
      const { row, i } = hovered, x0 = Math.max(xOf(row.get(i, START)), left), x1 = Math.min(xOf(row.end(i)), right);
      pen.strokeStyle = theme.text;
      pen.strokeRect(x0, row.top - scrolled + 0.5, Math.max(x1 - x0, 1), row.height - 1);
    }
    fill(theme.panel, 0, 0, width, AXIS);
    fill(theme.line, 0, AXIS - 1, width, 1);
    for (const { x, text } of marks) {
      fill(theme.line, x, 6, 1, AXIS - 6);
      if (x + 4 + pen.measureText(text).width < width) write(text, theme.quiet, x + 4, AXIS / 2, width);
    }
  }

  function redraw() { frame ||= requestAnimationFrame(draw); }

  function readTheme() {
    const style = getComputedStyle(document.body), read = (name) => style.getPropertyValue("--" + name).trim();
    theme = { font: style.fontFamily, tasks: read("tasks").split(/\s+/), onTask: read("on-task") };
    for (const name of ["panel", "text", "quiet", "line", "stripe", "phase", "queue", "alarm"]) theme[name] = read(name);
    const names = (data.names ?? []).slice(0, theme.tasks.length);
    if (data.names?.length > names.length) names[names.length - 1] = "others";
    $("legend").replaceChildren(...names.map((name, i) => {
      const item = element("li", name);
      item.style.setProperty("--color", colorOf(i));
      return item;
    }));
  }

  function layOut() {
    let top = AXIS + 4;
    for (const row of rows) {
      row.top = top;
      row.height = row.kind === kinds.nest && !$("expand").checked ? THIN : row.kind.height;
      top += row.height;
    }
    $("sheet").style.height = top + 8 + "px";
    resize();
  }

  function resize() {
    const density = devicePixelRatio;
    [width, height] = [scroller.clientWidth, scroller.clientHeight];
    [left, right] = [Math.round(Math.min(190, width * 0.3)), width - MARGIN];
    canvas.style.height = height + "px";
    [canvas.width, canvas.height] = [Math.round(width * density), Math.round(height * density)];
    pen.scale(density, density);
    pen.textBaseline = "middle";
    if (right > left) draw();
  }

  // Details on hover: each describer returns a title and a set of facts.

  const timing = (row, i, label) => ({ Start: formatTime(row.get(i, START)), [label]: format(row.get(i, LENGTH)) });

  function describePhase(row, i) { return [data.phases[row.get(i, VALUE)], timing(row, i, "Wall")]; }
  function describePause(row, i) { return ["GC pause, of the whole process", timing(row, i, "Length")]; }
  function describeQueue(row, i) { return [row.label, { Queued: row.get(i, VALUE).toLocaleString("en"), ...timing(row, i, "For") }]; }
  function describeTask(row, i) {
    return [data.names[row.get(i, VALUE)], {
      Worker: row.lane,
      Phase: data.phases[row.get(i, PHASE)],
      Queued: format(row.get(i, WAIT)),
      ...timing(row, i, "Ran"),
      Busy: format(row.get(i, BUSY)),
      Outcome: data.outcomes[row.get(i, OUTCOME)],
    }];
  }

  function element(tag, text) { return Object.assign(document.createElement(tag), { textContent: text }); }

  // itemAt returns the item under the pointer, or else one within three pixels.
  function itemAt({ offsetX: x, offsetY: y }) {
    const row = rows[rowIndexAt(y + scroller.scrollTop)];
    if (!row || y < AXIS || x < left) return null;
    for (const slack of [0, 3]) {
      const i = row.firstEndingFrom(timeOf(x - slack));
      if (i < row.count && row.get(i, START) <= timeOf(x + slack)) return { row, i };
    }
    return null;
  }

  function hover(event) {
    hovered = event && itemAt(event);
    tooltip.hidden = !hovered;
    redraw();
    if (!hovered) return;
    const [title, facts] = hovered.row.kind.describe(hovered.row, hovered.i);
    const list = element("dl", "");
    for (const [label, value] of Object.entries(facts)) list.append(element("dt", label), element("dd", value));
    tooltip.replaceChildren(element("strong", title), list);
    const beside = (at, size, room) => Math.max(at + 14 + size > room ? at - 14 - size : at + 14, 0) + "px";
    tooltip.style.left = beside(event.clientX, tooltip.offsetWidth, document.documentElement.clientWidth);
    tooltip.style.top = beside(event.clientY, tooltip.offsetHeight, innerHeight);
  }

  // Moving about.

  function show(from, length) {
    view.from = Math.max(Math.min(from, whole.to - length), whole.from);
    view.to = view.from + length;
    $("range").value = `${formatTime(view.from)} to ${formatTime(view.to)}`;
    hover(null);
  }

  function zoom(factor, x = (left + right) / 2) {
    const length = view.to - view.from, pivot = timeOf(Math.max(x, left));
    // Far from zero, a double cannot tell nanoseconds apart.
    const narrowest = Math.max(NARROWEST, whole.to * 1e-12);
    const next = Math.min(Math.max(length / factor, narrowest), whole.to - whole.from);
    show(pivot - (pivot - view.from) * next / length, next);
  }

  const pan = (pixels) => show(timeOf(left + pixels), view.to - view.from);
  const fit = () => show(whole.from, whole.to - whole.from);
  const keys = { "+": () => zoom(2), "=": () => zoom(2), "-": () => zoom(0.5), 0: fit, ArrowLeft: () => pan(-120), ArrowRight: () => pan(120) };

  let dragX = null;
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    dragX = event.clientX;
    canvas.setPointerCapture(event.pointerId);
  });
  for (const type of ["pointerup", "pointercancel"]) canvas.addEventListener(type, () => { dragX = null; });
  canvas.addEventListener("pointerleave", () => hover(null));
  canvas.addEventListener("pointermove", (event) => {
    if (dragX === null) return hover(event);
    pan(dragX - event.clientX);
    dragX = event.clientX;
  });
  canvas.addEventListener("dblclick", (event) => zoom(event.shiftKey ? 0.25 : 4, event.offsetX));
  canvas.addEventListener("wheel", (event) => {
    if (event.ctrlKey || event.metaKey) zoom(2 ** (-Math.max(Math.min(event.deltaY, 50), -50) / 70), event.offsetX);
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX);
    else return; // the page scrolls
    event.preventDefault();
  }, { passive: false });
  canvas.addEventListener("keydown", (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    keys[event.key]();
    event.preventDefault();
  });
  $("zoom-in").addEventListener("click", keys["+"]);
  $("zoom-out").addEventListener("click", keys["-"]);
  $("zoom-reset").addEventListener("click", fit);
  scroller.addEventListener("scroll", () => hover(null));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => { readTheme(); redraw(); });
  $("expand").addEventListener("change", layOut);

  const nestedRows = rows.filter((row) => row.kind === kinds.nest).length;
  $("expand").checked = nestedRows <= 6;
  $("expand").parentElement.hidden = nestedRows === 0;
  readTheme();
  fit();
  layOut();
  new ResizeObserver(resize).observe(scroller);
})();
