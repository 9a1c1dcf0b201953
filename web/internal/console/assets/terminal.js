// Terminal draws a job's output as a terminal would: colours, carriage returns and the cursor
// movements that progress bars use. It keeps only the newest lines, and all text stays text.

export const maxLines = 5000;
const maxColumns = 2000;
const maxCharacters = 1_000_000;
const maxRunsPerLine = 250;
const maxEscapeLength = 4096;

const plain = Object.freeze({});
const token = /([^\x00-\x08\x0a-\x1f\x7f]+)|\x1b\[([0-?]*)[ -/]*([@-~])|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-Z\\^-~]|([^])/y;
const unfinishedEscape = /\x1b(?:\[[0-?]*[ -/]*|\][^\x07\x1b\n]*\x1b?|[ -/]*)$/y;
const flags = { 1: "bold", 2: "dim", 3: "italic", 4: "underline", 7: "inverse", 9: "strike" };
const resets = { 22: ["bold", "dim"], 23: ["italic"], 24: ["underline"], 27: ["inverse"], 29: ["strike"], 39: ["fg"], 49: ["bg"] };

function paletteColour(n) {
  if (n < 16) return `var(--ansi-${n})`;
  if (n > 231) return `rgb(${Array(3).fill(8 + (n - 232) * 10)})`;
  const level = (step) => (step ? 55 + step * 40 : 0);
  return `rgb(${[36, 6, 1].map((place) => level(Math.floor((n - 16) / place) % 6))})`;
}

function restyle(before, parameters) {
  let style = { ...before };
  const codes = parameters.replace("::", ":").split(/[;:]/).map(Number);
  while (codes.length) {
    const code = codes.shift();
    if (code === 0) style = {};
    else if (flags[code]) style[flags[code]] = true;
    else if (resets[code]) resets[code].forEach((key) => delete style[key]);
    else if (code === 38 || code === 48) {
      style[code === 38 ? "fg" : "bg"] = codes.shift() === 5 ? paletteColour(codes.shift()) : `rgb(${codes.splice(0, 3)})`;
    } else if (code >= 30 && code <= 37) style.fg = paletteColour(code - 30);
    else if (code >= 40 && code <= 47) style.bg = paletteColour(code - 40);
    else if (code >= 90 && code <= 97) style.fg = paletteColour(code - 82);
    else if (code >= 100 && code <= 107) style.bg = paletteColour(code - 92);
  }
  return Object.keys(style).length ? style : plain;
}

// slice returns the parts of a line's runs between two columns.
function slice(runs, from, to) {
  const parts = [];
  let column = 0;
  for (const { text, style } of runs) {
    const part = text.slice(Math.max(0, from - column), Math.max(0, to - column));
    if (part) parts.push({ text: part, style });
    column += text.length;
  }
  return parts;
}

function drawRun({ text, style }) {
  if (style === plain) return text;
  const span = document.createElement("span");
  span.textContent = text;
  span.className = Object.values(flags).filter((flag) => style[flag]).join(" ");
  const [fg, bg] = style.inverse ? [style.bg ?? "var(--log-bg)", style.fg ?? "var(--log-text)"] : [style.fg, style.bg];
  if (fg) span.style.color = fg;
  if (bg) span.style.backgroundColor = bg;
  return span;
}

export class Terminal {
  // dropped is set once output has been left out.
  dropped = false;
  #lines = [];
  #row = 0;
  #column = 0;
  #style = plain;
  #pending = "";
  #element;

  constructor(element) {
    this.#element = element;
  }

  write(text) {
    text = this.#pending + text;
    this.#pending = "";
    for (let at = 0; at < text.length; at = token.lastIndex) {
      unfinishedEscape.lastIndex = token.lastIndex = at;
      if (text.length - at < maxEscapeLength && unfinishedEscape.test(text)) {
        this.#pending = text.slice(at);
        break;
      }
      const [, printable, parameters, command, control] = token.exec(text);
      if (printable) this.#print(printable);
      else if (command) this.#command(command, parameters);
      else if (control) this.#control(control);
    }
    this.#trim();
    this.#draw();
  }

  #line() {
    while (this.#lines.length <= this.#row) this.#lines.push({ runs: [], length: 0, changed: true });
    return this.#lines[this.#row];
  }

  #print(text) {
    while (text) {
      if (this.#column >= maxColumns) this.#control("\n");
      const part = text.slice(0, maxColumns - this.#column);
      this.#put(this.#column, part, this.#style);
      this.#column += part.length;
      text = text.slice(part.length);
    }
  }

  #put(column, text, style) {
    const line = this.#line();
    if (line.runs.length >= maxRunsPerLine) line.runs = [{ text: line.runs.map((run) => run.text).join(""), style: plain }];
    const gap = column > line.length ? [{ text: " ".repeat(column - line.length), style: plain }] : [];
    if (column >= line.length) line.runs.push(...gap, { text, style });
    else line.runs = [...slice(line.runs, 0, column), { text, style }, ...slice(line.runs, column + text.length, Infinity)];
    line.length = Math.max(line.length, column + text.length);
    line.changed = true;
  }

  #control(character) {
    if (character === "\r") this.#column = 0;
    else if (character === "\b") this.#column = Math.max(0, this.#column - 1);
    else if (character === "\n") {
      this.#line();
      this.#row++;
      this.#column = 0;
    }
  }

  // Clearing the screen and absolute positions are ignored, since a log must not lose its past.
  #command(command, parameters) {
    if (/[^\d;:]/.test(parameters)) return;
    const count = parseInt(parameters, 10) || 1;
    if (command === "m") this.#style = restyle(this.#style, parameters);
    if (command === "K") this.#erase(Number(parameters));
    if ("AF".includes(command)) this.#row = Math.max(0, this.#row - count);
    if ("BE".includes(command)) this.#row = Math.min(this.#lines.length, this.#row + count);
    if ("EF".includes(command)) this.#column = 0;
    if (command === "C") this.#column = Math.min(maxColumns, this.#column + count);
    if (command === "D") this.#column = Math.max(0, this.#column - count);
    if (command === "G") this.#column = Math.min(maxColumns, count - 1);
  }

  #erase(mode) {
    if (mode === 1) return this.#put(0, " ".repeat(this.#column + 1), plain);
    const line = this.#line();
    line.length = mode === 2 ? 0 : Math.min(line.length, this.#column);
    line.runs = slice(line.runs, 0, line.length);
    line.changed = true;
  }

  #trim() {
    let keep = 0;
    for (let characters = 0; keep < Math.min(maxLines, this.#lines.length) && characters < maxCharacters; keep++) {
      characters += this.#lines.at(-1 - keep).length;
    }
    const gone = this.#lines.splice(0, this.#lines.length - keep);
    gone.forEach((line) => line.element?.remove());
    this.#row = Math.max(0, this.#row - gone.length);
    this.dropped ||= gone.length > 0;
  }

  #draw() {
    for (const line of this.#lines.filter((line) => line.changed)) {
      line.element ??= this.#element.appendChild(document.createElement("div"));
      line.element.replaceChildren(...line.runs.map(drawRun));
      line.changed = false;
    }
  }
}
