// Loaded before the page is drawn, so that a chosen theme does not flash the other one.
try {
  document.documentElement.dataset.theme = localStorage.getItem("berth-theme") ?? "";
} catch {
  // Storage is turned off; the system's theme applies.
}
