// The run form. After each edit the server merges the changed fields into the YAML, reads the fields
// back from it and checks it, so that the configuration language has one parser.
import { discardDraft, keepDraft, keptDraft } from "./drafts.js";
import { numberLines } from "./editor.js";
import { dismissFailure, mayPass, patch } from "./live.js";
import { paced } from "./pace.js";
import { showTimes } from "./time.js";

// A plan asks providers for offers, which counts against their rate limits. So it waits for a pause in the typing.
const typingPause = 1000;

export function keepInStep(form) {
  const { yaml, shown } = form.elements;
  const plan = document.getElementById("plan");
  const showGutter = numberLines(form);
  const controls = [...form.querySelectorAll("[data-field] [name]")];
  let edits = 0;
  let typing;

  const values = (some) => Object.fromEntries(some.map((control) => [control.name, control.value]));
  const keep = () => keepDraft(values([form.elements.key, yaml, shown, ...controls]));

  const post = async (address) => {
    const reply = await fetch(address, { method: "POST", body: new URLSearchParams(new FormData(form)) });
    if (mayPass(reply)) throw new Error(reply.statusText);
    return reply.ok && !reply.redirected ? reply : undefined;
  };

  function setValue(control, value) {
    if (control.options && ![...control.options].some((option) => option.value === value)) {
      control.querySelector(".written")?.remove();
      control.add(Object.assign(new Option(value, value), { className: "written" }));
    }
    control.value = value;
  }

  function restore(kept) {
    const differs = [yaml, ...controls].some((control) => control.value !== kept[control.name]);
    for (const control of form.elements) if (control.name in kept) setValue(control, kept[control.name]);
    document.getElementById("restored").hidden = !differs;
  }

  function showField(control, state) {
    const field = control.closest("[data-field]");
    if (control !== document.activeElement || control.options) setValue(control, state.value);
    control.disabled = state.locked;
    control.setAttribute("aria-invalid", Boolean(state.error));
    field.hidden = state.hidden;
    field.querySelector(".field-error").textContent = state.error;
    field.querySelector(".field-locked").hidden = !state.locked;
  }

  const replan = paced(500, async () => {
    if (typing) return;
    const asked = edits;
    const html = await (await post(form.dataset.plan))?.text();
    if (asked !== edits) return;
    const wasRefused = plan.querySelector(".is-error");
    patch(plan, html ?? '<p class="empty">The plan could not be made. Submitting will say why.</p>', "innerHTML");
    plan.removeAttribute("aria-busy");
    if (wasRefused && !plan.querySelector(".is-error")) dismissFailure();
    showTimes(plan);
  });

  const check = paced(150, async () => {
    const asked = edits;
    const draft = await (await post(form.dataset.check))?.json();
    if (asked !== edits) return;
    if (!draft) return replan();
    if (document.activeElement !== yaml || yaml.value.trim() !== draft.yaml.trim()) yaml.value = draft.yaml;
    controls.forEach((control) => showField(control, draft.fields[control.name]));
    shown.value = JSON.stringify(values(controls));
    if (edits) keep();
    document.getElementById("problems").innerHTML = draft.problems;
    showGutter();
    form.removeAttribute("aria-busy");
    replan();
  });

  form.addEventListener("input", ({ target }) => {
    edits++;
    form.setAttribute("aria-busy", "true");
    plan.setAttribute("aria-busy", "true");
    // The last edit wins: a field that has yet to reach the YAML must not be written over what was typed there since.
    if (target === yaml) shown.value = JSON.stringify(values(controls));
    keep();
    clearTimeout(typing);
    typing = setTimeout(() => {
      typing = undefined;
      replan();
    }, typingPause);
    check();
  });
  form.addEventListener("submit", keep);
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });
  document.addEventListener("berth:refreshed", replan);
  document.querySelector("#restored button").addEventListener("click", () => {
    discardDraft();
    location.replace(document.body.dataset.address);
  });
  // A form that was refused comes back from the server as it was sent.
  const kept = keptDraft();
  if (kept && !document.getElementById("failure")) restore(kept);
  showGutter();
  check();
}
