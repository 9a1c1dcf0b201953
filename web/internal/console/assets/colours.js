// The log's colours. Programs choose theirs for a terminal that they cannot see, so text is given another
// where it could not be read on its background.

// These two are the log's own in pages.css.
const [ink, paper] = ["#d6dce5", "#10141a"];
const named = [
  "#7a8494", "#f47f7a", "#6fd394", "#e8c164", "#78aefb", "#d09cf2", "#62cddb", "#d6dce5",
  "#8993a3", "#ffa39e", "#95e6b2", "#f5d98e", "#a3c8ff", "#e2bdfa", "#94e2ec", "#ffffff",
];
// leastContrast is what WCAG asks of text.
const leastContrast = 4.5;

// hex takes a number in the palette of 256, or a colour that is written out already.
function hex(colour) {
  if (typeof colour === "string") return colour;
  if (colour < 16) return named[colour];
  const level = (step) => (step ? 55 + step * 40 : 0);
  const channels = colour > 231 ? Array(3).fill(8 + (colour - 232) * 10) : [36, 6, 1].map((place) => level(Math.floor((colour - 16) / place) % 6));
  return `#${channels.map((channel) => channel.toString(16).padStart(2, "0")).join("")}`;
}

function luminance(colour) {
  const linear = (at) => ((parseInt(colour.slice(at, at + 2), 16) / 255 + 0.055) / 1.055) ** 2.4;
  return 0.2126 * linear(1) + 0.7152 * linear(3) + 0.0722 * linear(5);
}

function contrast(a, b) {
  const ratio = (luminance(a) + 0.05) / (luminance(b) + 0.05);
  return Math.max(ratio, 1 / ratio);
}

// colours returns the style of text in a foreground on a background. Either is null for the log's own.
export function colours(foreground, background, inverse) {
  let [front, back] = [hex(foreground ?? ink), hex(background === 0 ? paper : background ?? paper)];
  if (inverse) [front, back] = [back, front];
  if (contrast(front, back) < leastContrast) front = contrast("#000000", back) > contrast("#ffffff", back) ? "#000000" : "#ffffff";
  return { color: front === ink ? "" : front, backgroundColor: back === paper ? "" : back };
}
