// Live updates. The server only says that something changed; the page then fetches itself again and
// patches its [data-live] regions in place, which keeps focus, scroll position and typed text.
import { paced } from "./pace.js";
import { showTimes } from "./time.js";

// Browsers allow six HTTP/1.1 connections to a server, for all tabs together. So a hidden tab holds
// none, and of the visible ones only those last used hold a stream while the others poll.
const maxStreams = 3;
const pollEvery = 3000;

const edited = new WeakSet();
const keepUserState = {
  beforeAttributeUpdated: (name, element) => name !== "open" && !(edited.has(element) && ["value", "checked", "selected"].includes(name)),
  beforeNodeMorphed: (element) => !(element.nodeName === "SELECT" && (edited.has(element) || element === document.activeElement)),
};

// patch makes an element, or with "innerHTML" its content, like the fresh one, changing as little as it can.
export function patch(element, fresh, morphStyle = "outerHTML") {
  // Idiomorph would also keep the text of a link that has the focus, while its address changes.
  const ignoreActiveValue = document.activeElement?.matches("input, textarea, select");
  window.Idiomorph.morph(element, fresh, { morphStyle, ignoreActiveValue, callbacks: keepUserState });
}

// mayPass reports whether a reply's failure is one that asking again can end.
export const mayPass = (reply) => reply.status >= 500 || reply.status === 429;

// causeOf returns the server's own words for a failure. A proxy in its place has none.
export const causeOf = (reply) => reply.json().then((problem) => problem.detail, () => undefined);

// dismissFailure takes away what was said of a refused form, once that may no longer hold.
export const dismissFailure = () => document.getElementById("failure")?.remove();

export const refresh = paced(750, async () => {
  const address = document.body.dataset.address;
  const reply = await fetch(address, { headers: { "Berth-Refresh": "1" } }).catch(() => undefined);
  const notice = document.getElementById("offline");
  if (!reply || mayPass(reply)) {
    const cause = reply && (await causeOf(reply));
    notice.textContent = cause ? `This page is out of date: ${cause}. Trying again…` : "The server is not answering. Reconnecting…";
    notice.hidden = false;
    throw new Error(notice.textContent);
  }
  notice.hidden = true;
  if (reply.redirected || !reply.ok) return location.assign(address);
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (address !== document.body.dataset.address) return;
  showTimes(page);
  document.title = page.title;
  if (page.getElementById("run-status")?.textContent !== document.getElementById("run-status")?.textContent) dismissFailure();
  for (const region of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (fresh) patch(region, fresh);
  }
  watch(page.body.dataset.stream);
  document.dispatchEvent(new Event("berth:refreshed"));
});

const tabs = new BroadcastChannel("berth-streams");
const self = Math.random();
const newer = new Set();
let streamAddress, stream, timer;

function disconnect() {
  stream?.close();
  stream = undefined;
  clearInterval(timer);
}

function connect() {
  disconnect();
  if (document.hidden || !streamAddress) return;
  if (newer.size >= maxStreams) {
    timer = setInterval(refresh, pollEvery);
    return;
  }
  stream = new EventSource(streamAddress);
  stream.addEventListener("page", refresh);
  stream.addEventListener("log", () => document.dispatchEvent(new Event("berth:log")));
  stream.onerror = () => {
    refresh(); // shows that the server is away, or leads to the sign-in page
    disconnect();
    timer = setInterval(connect, pollEvery);
  };
}

function claim() {
  if (document.hidden) return disconnect();
  newer.clear();
  tabs.postMessage(self);
  if (!stream) connect();
}

function watch(address) {
  if (address === streamAddress) return;
  streamAddress = address;
  connect();
}

// recover leaves a page of error once its address gives another answer.
export function recover(page) {
  const recheck = paced(0, async () => {
    const reply = await fetch(location.href, { headers: { "Berth-Refresh": "1" } });
    await reply.body?.cancel();
    if (reply.status !== Number(page.dataset.recheck)) location.reload();
  });
  setInterval(() => document.hidden || recheck(), pollEvery);
}

export function goLive() {
  streamAddress = document.body.dataset.stream;
  if (!streamAddress) return;
  tabs.onmessage = ({ data }) => {
    if (newer.add(data).size >= maxStreams && stream) connect();
  };
  document.addEventListener("input", ({ target }) => edited.add(target));
  document.addEventListener("visibilitychange", claim);
  addEventListener("focus", claim);
  addEventListener("pageshow", claim);
  addEventListener("pagehide", disconnect);
  claim();
}
