// The run form. After each edit the server merges the changed fields into the YAML, reads the fields
// back from it and checks it, so that the configuration language has one parser.
import { patch } from "./live.js";
import { paced } from "./pace.js";
import { showTimes } from "./time.js";

export function keepInStep(form) {
  const { yaml, shown } = form.elements;
  const plan = document.getElementById("plan");
  const gutter = form.querySelector(".gutter");
  const controls = [...form.querySelectorAll("[data-field] [name]")];
  let edits = 0;
  let faultyLines = [];

  const post = async (address) => {
    const reply = await fetch(address, { method: "POST", body: new URLSearchParams(new FormData(form)) });
    if (reply.status >= 500) throw new Error(reply.statusText);
    return reply.ok && !reply.redirected ? reply : undefined;
  };

  function showGutter() {
    const numbers = yaml.value.split("\n", 2000).map((_, index) => {
      const number = document.createElement("div");
      number.textContent = index + 1;
      number.classList.toggle("faulty", faultyLines.includes(index + 1));
      return number;
    });
    gutter.replaceChildren(...numbers);
    gutter.scrollTop = yaml.scrollTop;
  }

  function showField(control, state) {
    const field = control.closest("[data-field]");
    if (control.options && ![...control.options].some((option) => option.value === state.value)) {
      control.querySelector(".written")?.remove();
      control.add(Object.assign(new Option(state.value, state.value), { className: "written" }));
    }
    if (control !== document.activeElement) control.value = state.value;
    control.disabled = state.locked;
    control.setAttribute("aria-invalid", Boolean(state.error));
    field.hidden = state.hidden;
    field.querySelector(".field-error").textContent = state.error;
    field.querySelector(".field-locked").hidden = !state.locked;
  }

  const replan = paced(500, async () => {
    const asked = edits;
    const html = await (await post(form.dataset.plan))?.text();
    if (asked !== edits) return;
    patch(plan, html ?? '<p class="empty">The plan could not be made. Submitting will say why.</p>', "innerHTML");
    plan.removeAttribute("aria-busy");
    showTimes(plan);
  });

  const check = paced(150, async () => {
    const asked = edits;
    const draft = await (await post(form.dataset.check))?.json();
    if (asked !== edits) return;
    if (!draft) return replan();
    if (document.activeElement !== yaml || yaml.value.trim() !== draft.yaml.trim()) yaml.value = draft.yaml;
    controls.forEach((control) => showField(control, draft.fields[control.name]));
    shown.value = JSON.stringify(Object.fromEntries(controls.map((control) => [control.name, control.value])));
    document.getElementById("problems").innerHTML = draft.problems;
    faultyLines = draft.lines ?? [];
    showGutter();
    form.removeAttribute("aria-busy");
    replan();
  });

  form.addEventListener("input", ({ target }) => {
    edits++;
    form.setAttribute("aria-busy", "true");
    plan.setAttribute("aria-busy", "true");
    if (target === yaml) showGutter();
    check();
  });
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });
  form.addEventListener("click", ({ target }) => {
    const line = target.closest("[data-line]")?.dataset.line;
    if (!line) return;
    const start = yaml.value.split("\n", line - 1).reduce((sum, text) => sum + text.length + 1, 0);
    yaml.focus();
    yaml.setSelectionRange(start, (yaml.value + "\n").indexOf("\n", start));
  });
  yaml.addEventListener("scroll", () => (gutter.scrollTop = yaml.scrollTop));
  document.addEventListener("berth:refreshed", replan);
  showGutter();
  check();
}
