
// What the buttons do.

const LONG_PATIENCE = 60_000;

byId("pause").onclick = () => {
  paused = !paused;
  byId("pause").setAttribute("aria-pressed", paused);
  byId("pause").textContent = paused ? "Paused" : "Pause";
};

// Taking stacks stops the program for a moment, so one is fetched only on a click.
main.onclick = async ({ target }) => {
  if (!target.matches(".show")) return;
  const task = target.closest(".task"), stack = task.querySelector("pre");
  stack.hidden = !stack.hidden;
  target.setAttribute("aria-expanded", !stack.hidden);
  if (stack.hidden) return;
  stack.textContent = "Taking its stack…";
  try {
    const now = await (await ask({ format: "json", stacks: 1 }, LONG_PATIENCE)).json();
    const found = now.Tasks?.find(({ ID }) => `task-${ID}` === task.id);
    stack.textContent = found ? found.Stack ?? "It has no stack to show." : "It has ended.";
  } catch (error) {
    stack.textContent = `No stack: ${reasonFor(error)}.`;
  }
};

byId("record").onsubmit = async (event) => {
  event.preventDefault();
  const query = Object.fromEntries(new FormData(event.target));
  const button = event.target.querySelector("button"), result = byId("recorded");
  URL.revokeObjectURL(result.querySelector("a")?.href);
  button.disabled = true;
  result.textContent = `Recording for ${query.seconds} s…`;
  try {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(await (await ask(query, 1000 * Math.ceil(query.seconds) + LONG_PATIENCE)).blob());
    Object.assign(link, query.format === "trace"
      ? { textContent: "Save the trace", download: "profile.json" }
      : { textContent: "Open the profile", target: "_blank" });
    result.replaceChildren(`Recorded ${query.seconds} s. `, link);
  } catch (error) {
    result.textContent = `No profile: ${reasonFor(error)}.`;
  } finally {
    button.disabled = false;
  }
};
