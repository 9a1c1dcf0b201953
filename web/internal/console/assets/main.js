import { discardAllDrafts, tidyDrafts } from "./drafts.js";
import { numberLines } from "./editor.js";
import { keepInStep } from "./form.js";
import { dismissFailure, goLive, recover, refresh } from "./live.js";
import { showTimes } from "./time.js";

// show moves to another view of the same page, such as a filter, without loading it afresh.
function show(address) {
  document.body.dataset.address = address;
  history.replaceState(null, "", address);
  dismissFailure();
  for (const region of document.querySelectorAll("[data-live]:is(.card, .stack)")) region.setAttribute("aria-busy", "true");
  refresh({ urgent: true });
}

function filter(controls) {
  const address = new URL(document.body.dataset.address, location);
  address.searchParams.delete("cursor");
  for (const { name, value } of controls.filter((control) => control.name)) {
    if (value) address.searchParams.set(name, value);
    else address.searchParams.delete(name);
  }
  show(address.pathname + address.search);
}

function switchTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  localStorage.setItem("berth-theme", root.dataset.theme);
}

async function copy(button) {
  const text = button.parentElement.querySelector("code");
  getSelection().selectAllChildren(text); // all that can be done over plain HTTP, which has no clipboard
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(text.textContent);
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

document.addEventListener("click", (event) => {
  const { target } = event;
  for (const menu of document.querySelectorAll("details.menu[open]")) menu.open = menu.contains(target);
  if (target.closest("#theme")) switchTheme();
  if (target.closest(".copy button")) copy(target);
  if (target.closest("#failure button")) dismissFailure();
  const view = target.closest("a[data-view]");
  if (view && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    show(view.getAttribute("href"));
  }
});

document.addEventListener("input", ({ target }) => {
  dismissFailure();
  const mode = target.form?.dataset.filter;
  // A search for offers counts against a provider's rate limit, so none is made for half a word.
  if (mode === "") filter([target]);
  else if (mode === "on-submit" && target.options) target.form.requestSubmit();
});

// A form that is on its way is not sent again, unless that takes so long that its user may have stopped it.
const sending = new Set();
const sendingFor = 10_000;
addEventListener("pageshow", () => sending.clear());

document.addEventListener("submit", (event) => {
  const form = event.target;
  const question = event.submitter?.dataset.confirm;
  if (form.matches("[data-filter]")) {
    event.preventDefault();
    filter([...form.elements].filter((control) => control.type !== "hidden"));
  } else if (sending.has(form) || (question && !confirm(question))) {
    event.preventDefault();
  } else {
    sending.add(form);
    setTimeout(() => sending.delete(form), sendingFor);
    if (form.matches("#sign-out")) discardAllDrafts();
  }
});

// Only the browser knows the zone of a time that is typed.
document.addEventListener("formdata", ({ target, formData }) => {
  for (const { name, value } of target.querySelectorAll("[type=datetime-local]")) formData.set(`${name}_utc`, new Date(value).toJSON() ?? "");
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    const menu = document.querySelector("details.menu[open]");
    menu?.removeAttribute("open");
    menu?.querySelector("summary").focus();
  }
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, textarea, select")) return;
  const shortcut = [...document.querySelectorAll("[data-key]")].find((element) => element.dataset.key === event.key);
  if (!shortcut) return;
  event.preventDefault();
  if (shortcut.href) shortcut.click();
  else shortcut.focus();
});

tidyDrafts();
// A page that answers a POST takes its own address, so that reloading it repeats nothing.
if (document.body.dataset.address) history.replaceState(null, "", document.body.dataset.address + location.hash);
showTimes(document);
setInterval(() => document.hidden || showTimes(document), 1000);
const current = document.querySelector(".pages [aria-current]");
current?.parentElement.scrollTo(current.offsetLeft - (innerWidth - current.offsetWidth) / 2, 0);
const stage = document.querySelector(".graph [aria-current]");
if (stage) {
  const graph = stage.closest(".graph");
  const [box, view] = [stage, graph].map((element) => element.getBoundingClientRect());
  graph.scrollTo(box.left - view.left - (view.width - box.width) / 2, box.top - view.top - (view.height - box.height) / 2);
}
document.querySelectorAll("#run-form").forEach(keepInStep);
document.querySelectorAll("[data-editor]").forEach(numberLines);
document.querySelectorAll("#log").forEach(async (panel) => (await import("./log.js")).showLog(panel));
document.querySelectorAll("[data-recheck]").forEach(recover);
document.querySelectorAll("#time-zone").forEach((note) => (note.textContent = `Times are in ${new Intl.DateTimeFormat().resolvedOptions().timeZone}`));
goLive();
