// What is typed into the run form is kept in sessionStorage, which ends with the tab, since it may hold env values.

const item = "berth-drafts";
const { user, address } = document.body.dataset;

// A tab holds one user's drafts, by the address of their form.
function load() {
  try {
    const stored = JSON.parse(sessionStorage.getItem(item));
    return stored?.user === user ? stored.drafts : {};
  } catch {
    return {}; // storage is turned off
  }
}

function store(drafts) {
  try {
    sessionStorage.setItem(item, JSON.stringify({ user, drafts }));
  } catch {
    // Storage is turned off or full. The form works without it.
  }
}

export const keepDraft = (values) => store({ ...load(), [address]: { values } });

export const discardDraft = () => store({ ...load(), [address]: undefined });

export const discardAllDrafts = () => store({});

// keptDraft returns this form's values. Those of a run that was submitted are given only to someone who goes back to it.
export function keptDraft() {
  const draft = load()[address];
  return draft?.submitted && performance.getEntriesByType("navigation")[0]?.type === "navigate" ? undefined : draft?.values;
}

// tidyDrafts drops those of an earlier user, and marks the one that the server has led here from.
export function tidyDrafts() {
  if (!user) return;
  const drafts = load();
  const key = location.hash.match(/^#submitted-(.*)/)?.[1];
  for (const draft of Object.values(drafts)) draft.submitted ||= draft.values.key === key;
  if (key !== undefined) history.replaceState(null, "", location.pathname + location.search);
  store(drafts);
}
