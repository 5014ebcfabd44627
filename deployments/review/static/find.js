// Finds words within the document. A page image has no text for the browser's own search.
import { $, h, main } from "./dom.js";

const MOST_MATCHES = 1000;

// Spans count code points, and JavaScript's strings don't.
function spansOf(words, text) {
  const parts = words.trim().split(/\s+/).map((part) => part.replace(/[.*+?^${}()|[\]\\]/g, "\\$&"));
  const spans = [];
  let [units, points] = [0, 0];
  for (const match of text.matchAll(new RegExp(parts.join("[\\s|]+"), "giu"))) {
    points += [...text.slice(units, match.index)].length;
    units = match.index;
    if (spans.push([points, points + [...match[0]].length]) === MOST_MATCHES) break;
  }
  return spans;
}

export function finder(text, onFound) {
  let [matches, position] = [[], 0];
  const tally = h("span.hint", { role: "status" });

  function step(by) {
    position = (position + by + matches.length) % matches.length || 0;
    const total = `${matches.length}${matches.length === MOST_MATCHES ? "+" : ""}`;
    tally.textContent = matches.length ? `${position + 1} of ${total}` : input.value.trim() && "Not found";
    onFound(matches, matches[position]);
  }

  function oninput() {
    [matches, position] = [input.value.trim() ? spansOf(input.value, text) : [], 0];
    step(0);
  }

  function onkeydown(event) {
    if (event.key === "Enter") step(event.shiftKey ? -1 : 1);
    if (event.key === "Escape") ($(".field.current") ?? main).focus({ preventScroll: true });
  }

  const input = h("input", { type: "search", placeholder: "Find in the document", "aria-label": "Find in the document", oninput, onkeydown });
  return { element: h("span.find", {}, input, tally), focus: () => (input.focus(), input.select()) };
}
