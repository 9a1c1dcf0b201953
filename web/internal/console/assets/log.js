// The log viewer reads by byte offset whenever the server says that there is more, so it holds no connection.
import { causeOf, mayPass } from "./live.js";
import { paced } from "./pace.js";
import { Terminal } from "./terminal.js";

export function showLog(panel) {
  const screen = panel.querySelector(".log-screen");
  const cut = panel.querySelector(".log-cut");
  const jump = panel.querySelector(".log-jump");
  const failure = panel.querySelector(".log-failure");
  let source, offset, decoder, terminal, hasGap;

  const atEnd = () => screen.scrollHeight - screen.scrollTop - screen.clientHeight < 24;
  const toEnd = () => screen.scrollTo(screen.scrollLeft, screen.scrollHeight);
  const clear = () => {
    screen.replaceChildren();
    decoder = new TextDecoder();
    terminal = new Terminal(screen);
  };

  const read = paced(200, async () => {
    // The page names the job to show, and names another when a new attempt starts.
    const wanted = panel.querySelector("[data-log]")?.dataset.log;
    if (wanted !== source) {
      [source, offset, hasGap] = [wanted, 0, false];
      screen.setAttribute("aria-busy", "true");
      clear();
    }
    if (!source) return screen.removeAttribute("aria-busy");
    const reply = await fetch(`${source}&offset=${offset}`, { redirect: "manual" });
    if (!reply.ok) failure.textContent = `The log could not be read: ${(await causeOf(reply)) ?? "the server is not answering"}`;
    failure.hidden = reply.ok;
    if (mayPass(reply)) throw new Error(reply.statusText);
    if (!reply.ok) return;
    const bytes = await reply.arrayBuffer();
    const start = Number(reply.headers.get("Berth-Log-Offset"));
    const skipped = start > offset;
    if (skipped) clear();
    const text = decoder.decode(bytes, { stream: true });
    // What follows a gap begins in the middle of a line, and perhaps of an escape sequence.
    const draw = await terminal.write(skipped ? text.slice(text.search(/[\r\n]/) + 1) : text);
    const following = atEnd();
    draw();
    screen.removeAttribute("aria-busy");
    hasGap ||= skipped;
    offset = start + bytes.byteLength;
    cut.hidden = !hasGap && !terminal.dropped;
    if (following) toEnd();
  });

  screen.addEventListener("scroll", () => (jump.hidden = atEnd()));
  jump.addEventListener("click", () => {
    toEnd();
    screen.focus();
  });
  panel.querySelector(".log-wrap").addEventListener("change", (event) => screen.classList.toggle("wrap", event.target.checked));
  document.addEventListener("berth:log", read);
  document.addEventListener("berth:refreshed", read);
  read();
}
