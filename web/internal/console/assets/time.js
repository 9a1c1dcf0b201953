// The server writes times in UTC. Here they become local, and elapsed times keep counting.

const formats = {
  clock: new Intl.DateTimeFormat(undefined, { hour: "2-digit", minute: "2-digit", hourCycle: "h23" }),
  day: new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" }),
  date: new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short", hourCycle: "h23" }),
  second: new Intl.DateTimeFormat(undefined, { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" }),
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

// These are the forms in which the server's messages give a time. One without a date is near the present.
const inMessage = /(?:(\d{1,2} \w{3} \d{4}) at )?(\d\d:\d\d(?::\d\d)?) UTC/g;

function local(written, date, time) {
  const at = new Date(`${date ?? new Date().toUTCString().slice(5, 16)} ${time} UTC`);
  return isNaN(at) ? written : formats[date ? "date" : time.length > 5 ? "second" : "clock"].format(at);
}

export function showTimes(root) {
  for (const message of root.querySelectorAll(".text, .clip")) {
    const texts = document.createTreeWalker(message, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
      const text = texts.currentNode.data.replace(inMessage, local);
      if (text !== texts.currentNode.data) texts.currentNode.data = text;
    }
  }
  for (const element of root.querySelectorAll("[data-time]")) {
    const at = new Date(element.dataset.time);
    const elapsed = span(Date.now() - skew - at);
    const kind = element.dataset.as;
    const text = formats[kind]?.format(at) ?? (kind === "ago" ? `${elapsed.split(" ")[0]} ago` : elapsed);
    if (element.textContent !== text) element.textContent = text;
    if (element.nodeName === "TIME" && !element.title) element.title = at.toLocaleString();
  }
}
