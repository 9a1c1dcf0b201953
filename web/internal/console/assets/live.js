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
  window.Idiomorph.morph(element, fresh, { morphStyle, ignoreActiveValue: true, callbacks: keepUserState });
}

export const refresh = paced(750, async () => {
  const address = document.body.dataset.address;
  const reply = await fetch(address, { headers: { "Berth-Refresh": "1" } }).catch(() => undefined);
  const answered = reply !== undefined && reply.status < 500;
  document.getElementById("offline").hidden = answered;
  if (!answered) throw new Error("the server is not answering");
  if (reply.redirected || !reply.ok) return location.assign(address);
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (address !== document.body.dataset.address) return;
  showTimes(page);
  document.title = page.title;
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
