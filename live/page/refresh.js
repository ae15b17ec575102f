"use strict";

// Keeps the page current. It fetches the page again and changes only what differs, so
// focus, open stacks and scrolled lists stay as they are.

const EVERY = 1000, PATIENCE = 4000;
const CHOSEN = ".task:target, .task:has(pre:not([hidden]))"; // the tasks that the reader is looking at
const byId = (id) => document.getElementById(id);
const main = document.querySelector("main");
let paused = false;

// ask fetches this page's own address with more in its query.
async function ask(query, patience) {
  const address = new URL(location.href);
  address.username = address.password = ""; // fetch refuses them, and the browser remembers them
  for (const [name, value] of Object.entries(query)) address.searchParams.set(name, value);
  const answer = await fetch(address, { signal: AbortSignal.timeout(patience) });
  if (!answer.ok) throw new Error(`${answer.status} ${(await answer.text()).trim().slice(0, 200)}`);
  return answer;
}

function reasonFor(error) {
  if (error instanceof TypeError) return "no connection";
  return error.name === "TimeoutError" || error.name === "AbortError" ? "it took too long" : error.message;
}

// isOwn reports whether a node has the reader's state, and not the program's.
const isOwn = (node) => node.hasAttribute?.("data-own");

// patch makes old look like fresh. known has the page's elements by their IDs.
function patch(old, fresh, known) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (isOwn(old)) return;
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);

  const unnamed = [...old.childNodes].filter((node) => !node.id);
  const children = [...fresh.childNodes].map((node) => {
    const same = node.id ? known.get(node.id) : unnamed.shift();
    const kept = same?.nodeName === node.nodeName ? same : document.importNode(node, isOwn(node));
    known.delete(node.id);
    patch(kept, node, known);
    return kept;
  });
  const wanted = new Set(children);
  for (const node of [...old.childNodes]) if (!wanted.has(node)) node.remove();
  let at = old.firstChild;
  for (const node of children) {
    if (node === at) at = at.nextSibling;
    else old.insertBefore(node, at);
  }
}

// keepEnded adds to fresh the chosen tasks that it lacks.
function keepEnded(fresh) {
  for (const task of main.querySelectorAll(CHOSEN)) {
    if (fresh.getElementById(task.id)) continue;
    const copy = fresh.importNode(task, true);
    copy.classList.add("ended");
    const list = fresh.getElementById(task.parentNode.id) ?? fresh.getElementById("oldest-tasks");
    list.insertBefore(copy, list.children[[...task.parentNode.children].indexOf(task)] ?? null);
  }
}

// holdPlace returns a function that scrolls what the reader sees now back to where it is.
function holdPlace() {
  const top = Math.max(document.querySelector("header").getBoundingClientRect().bottom, 0);
  const inView = (selector) => [...main.querySelectorAll(selector)]
    .map((element) => ({ element, list: element.parentNode, box: element.getBoundingClientRect() }))
    .filter(({ box }) => box.bottom > top && box.top < innerHeight);
  const chosen = inView(CHOSEN);
  const others = scrollY > 0 ? [...inView(".task, .pool[id], .deadlock"), ...inView("section")] : [];
  return () => {
    const stayed = ({ element, list }) => element.isConnected && element.parentNode === list;
    const mark = chosen.find(({ element }) => scrollY > 0 && element.isConnected) ?? others.find(stayed);
    if (mark) scrollBy(0, mark.element.getBoundingClientRect().top - mark.box.top);
  };
}

function show(fresh) {
  const sameRun = fresh.querySelector("main").dataset.run === main.dataset.run;
  if (sameRun) keepEnded(fresh);
  const known = new Map([...main.querySelectorAll(sameRun ? "[id]" : "[id]:not(.task)")].map((element) => [element.id, element]));
  const restore = holdPlace(), focused = document.activeElement;
  patch(main, fresh.querySelector("main"), known);
  if (focused !== document.activeElement) focused.focus({ preventScroll: true }); // it has moved to another list
  byId("summary").textContent = fresh.getElementById("summary").textContent;
  document.title = fresh.title;
  restore();
}

function setSilence(text) {
  if (byId("silence").textContent === text) return;
  const restore = holdPlace();
  byId("silence").textContent = text;
  document.body.classList.toggle("silent", text !== "");
  restore();
}

function selecting() {
  const selection = getSelection();
  return !selection.isCollapsed && main.contains(selection.anchorNode);
}

async function refresh() {
  const began = performance.now();
  try {
    if (paused || document.hidden) return;
    const fresh = new DOMParser().parseFromString(await (await ask({}, PATIENCE)).text(), "text/html");
    if (!fresh.querySelector("main[data-run]")) throw new Error("something else answered");
    setSilence("");
    if (selecting()) byId("summary").textContent = `${main.dataset.time}: kept still while text is selected`;
    else if (!paused) show(fresh);
  } catch (error) {
    setSilence(`The program is not answering (${reasonFor(error)}). This is how it was at ${main.dataset.time}.`);
  } finally {
    setTimeout(refresh, Math.min(Math.max(EVERY, 2 * (performance.now() - began)), PATIENCE));
  }
}

setTimeout(refresh, EVERY);
