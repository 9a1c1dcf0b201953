import { keepInStep } from "./form.js";
import { goLive, refresh } from "./live.js";
import { showLog } from "./log.js";
import { showTimes } from "./time.js";

// show moves to another view of the same page, such as a filter, without loading it afresh.
function show(address) {
  document.body.dataset.address = address;
  history.replaceState(null, "", address);
  refresh({ urgent: true });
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
  const view = target.closest("a[data-view]");
  if (view && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    show(view.getAttribute("href"));
  }
});

document.addEventListener("input", ({ target }) => {
  if (!target.form?.matches("[data-filter]")) return;
  const address = new URL(document.body.dataset.address, location);
  address.searchParams.delete("cursor");
  if (target.value && (target.type !== "checkbox" || target.checked)) address.searchParams.set(target.name, target.value);
  else address.searchParams.delete(target.name);
  show(address.pathname + address.search);
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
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

// A page that answers a POST takes its own address, so that reloading it repeats nothing.
if (document.body.dataset.address) history.replaceState(null, "", document.body.dataset.address + location.hash);
showTimes(document);
setInterval(() => document.hidden || showTimes(document), 1000);
const current = document.querySelector(".pages [aria-current]");
current?.parentElement.scrollTo(current.offsetLeft - (innerWidth - current.offsetWidth) / 2, 0);
document.querySelectorAll("#run-form").forEach(keepInStep);
document.querySelectorAll("#log").forEach(showLog);
goLive();
