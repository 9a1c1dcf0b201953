// Terminal draws a job's output. xterm.js interprets it, but its own renderer needs inline styles, which
// the content security policy forbids. So its lines become elements here, and all text stays text.
import { colours } from "./colours.js";
import { Terminal as Emulator } from "./vendor/xterm-headless-6.0.0.min.js";

const maxRows = 5000;
// A longer line takes several rows, and is joined again when it is drawn.
const columns = 400;
// screenRows is how far up the cursor can go.
const screenRows = 100;
const maxStylesPerLine = 250;

const flags = { bold: "isBold", dim: "isDim", italic: "isItalic", underline: "isUnderline", strike: "isStrikethrough" };

// A log must not lose its past, so whatever addresses, clears or scrolls the whole screen is ignored. So are
// the commands that repeat as often as they are told.
function keepThePast(parser) {
  const ignore = () => true;
  for (const final of "HfdrSTLMbIZ") parser.registerCsiHandler({ final }, ignore);
  for (const final of "hlJ") parser.registerCsiHandler({ prefix: "?", final }, ignore);
  parser.registerCsiHandler({ final: "J" }, ([mode]) => mode > 0);
  parser.registerEscHandler({ final: "c" }, ignore);
  parser.registerEscHandler({ intermediates: "#", final: "8" }, ignore);
}

function styleOf(cell) {
  if (cell.isAttributeDefault()) return "";
  const colour = (byDefault, direct, value) => (byDefault ? null : direct ? `#${value.toString(16).padStart(6, "0")}` : value);
  return JSON.stringify([
    Object.keys(flags).filter((flag) => cell[flags[flag]]()).join(" "),
    colour(cell.isFgDefault(), cell.isFgRGB(), cell.getFgColor()),
    colour(cell.isBgDefault(), cell.isBgRGB(), cell.getBgColor()),
    Boolean(cell.isInverse()),
  ]);
}

function drawText({ text, style }) {
  if (!style) return text;
  const [className, ...paint] = JSON.parse(style);
  const span = Object.assign(document.createElement("span"), { textContent: text, className });
  Object.assign(span.style, colours(...paint));
  return span;
}

export class Terminal {
  #emulator = new Emulator({ cols: columns, rows: screenRows, scrollback: maxRows + 1 - screenRows, convertEol: true, allowProposedApi: true, logLevel: "off" });
  #buffer = this.#emulator.buffer.active;
  #cell = this.#buffer.getNullCell();
  // Rows are numbered from the start of the output. #top is the screen's first, above which nothing changes.
  #top = 0;
  // #lines are those that are drawn: each has its element, and the row after its last.
  #lines = [];
  #element;

  constructor(element) {
    this.#element = element;
    this.#emulator.onScroll(() => this.#top++);
    keepThePast(this.#emulator.parser);
  }

  // dropped is set once output has been left out.
  get dropped() {
    return this.#oldest > 0;
  }

  get #oldest() {
    return this.#top - this.#buffer.baseY;
  }

  // write resolves to a function that draws what has changed.
  async write(text) {
    const changedFrom = this.#top;
    // CAN ends an escape sequence, so that a stray one hides the rest of its line at most.
    await new Promise((resolve) => this.#emulator.write(text.replaceAll("\n", "\x18\n"), resolve));
    return () => this.#draw(changedFrom);
  }

  #row(number) {
    return this.#buffer.getLine(number - this.#oldest);
  }

  #draw(changedFrom) {
    for (const gone of this.#lines.filter((line) => line.end <= this.#oldest)) gone.element.remove();
    this.#lines = this.#lines.filter((line) => line.end > this.#oldest);
    const before = this.#lines.splice(this.#lines.findLastIndex((line) => line.end < changedFrom) + 1);

    let last = this.#top + screenRows - 1;
    while (last >= this.#top + this.#buffer.cursorY && !this.#row(last).translateToString(true)) last--;
    for (let first = this.#lines.at(-1)?.end ?? this.#oldest, end; first <= last; first = end) {
      for (end = first + 1; end <= last && this.#row(end).isWrapped; ) end++;
      let element = this.#drawLine(first, end);
      const old = before.shift()?.element;
      if (!old) this.#element.append(element);
      else if (old.isEqualNode(element)) element = old; // which keeps a selection
      else old.replaceWith(element);
      this.#lines.push({ element, end });
    }
    for (const gone of before) gone.element.remove();
  }

  #drawLine(first, end) {
    const parts = [];
    for (let number = first; number < end; number++) {
      const row = this.#row(number);
      for (let column = 0, left = row.translateToString(true).length; left > 0; column += this.#cell.getWidth() || 1) {
        const text = row.getCell(column, this.#cell).getChars() || " ";
        const style = parts.length < maxStylesPerLine ? styleOf(this.#cell) : "";
        if (parts.at(-1)?.style === style) parts.at(-1).text += text;
        else parts.push({ text, style });
        left -= text.length;
      }
    }
    const element = document.createElement("div");
    element.append(...parts.map(drawText));
    return element;
  }
}
