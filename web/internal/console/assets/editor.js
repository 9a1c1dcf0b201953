// A YAML editor's line numbers, which mark the lines that the form's list of problems names.

// numberLines returns a function that draws them again, for a text or a list that a script has changed.
export function numberLines(form) {
  const { yaml } = form.elements;
  const gutter = form.querySelector(".gutter");

  function draw() {
    const faulty = [...form.querySelectorAll(".is-error > [data-line]")].map((button) => Number(button.dataset.line));
    const numbers = yaml.value.split("\n", 2000).map((_, index) => {
      const number = document.createElement("div");
      number.textContent = index + 1;
      number.classList.toggle("faulty", faulty.includes(index + 1));
      return number;
    });
    gutter.replaceChildren(...numbers);
    gutter.scrollTop = yaml.scrollTop;
  }

  form.addEventListener("click", ({ target }) => {
    const line = target.closest("[data-line]")?.dataset.line;
    if (!line) return;
    const start = yaml.value.split("\n", line - 1).reduce((sum, text) => sum + text.length + 1, 0);
    yaml.focus();
    yaml.setSelectionRange(start, (yaml.value + "\n").indexOf("\n", start));
  });
  yaml.addEventListener("input", draw);
  yaml.addEventListener("scroll", () => (gutter.scrollTop = yaml.scrollTop));
  draw();
  return draw;
}
