// The server writes times in UTC. Here they become local, and elapsed times keep counting.

const formats = {
  clock: new Intl.DateTimeFormat(undefined, { hour: "2-digit", minute: "2-digit", hourCycle: "h23" }),
  day: new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" }),
  exact: new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" }),
};

// Elapsed times count from the server's clock, since this computer's may be wrong.
const skew = Date.now() - Number(document.body.dataset.now);

function span(milliseconds) {
  const s = Math.max(0, Math.floor(milliseconds / 1000));
  const [m, h, d] = [60, 3600, 86400].map((unit) => Math.floor(s / unit));
  if (d) return `${d}d ${h % 24}h`;
  if (h) return `${h}h ${m % 60}m`;
  return m ? `${m}m ${s % 60}s` : `${s}s`;
}

export function showTimes(root) {
  for (const element of root.querySelectorAll("[data-time]")) {
    const at = new Date(element.dataset.time);
    const elapsed = span(Date.now() - skew - at);
    const kind = element.dataset.as;
    const text = formats[kind]?.format(at) ?? (kind === "ago" ? `${elapsed.split(" ")[0]} ago` : elapsed);
    if (element.textContent !== text) element.textContent = text;
    if (element.nodeName === "TIME" && !element.title) element.title = at.toLocaleString();
  }
}
