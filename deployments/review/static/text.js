// The document's text, with each value marked in it.
import { fill, h } from "./dom.js";

const BLOCK_LINES = 100;

// A long text without pages is cut too, so that a new mark has only its own block laid out again.
function blockStarts(letters) {
  const lineStarts = letters.flatMap((_, at) => (at === 0 || letters[at - 1] === "\n" ? [at] : []));
  return lineStarts.length ? lineStarts.filter((_, line) => line % BLOCK_LINES === 0) : [0];
}

export function textView({ text, pages }, { onPick, onGoTo, onPage }) {
  // Spans count code points, and JavaScript's strings don't.
  const letters = Array.from(text);
  const element = h("div.text", { tabindex: 0, role: "document", "aria-label": "The document's text", dir: "auto", onpointerdown, onscroll });
  const isPaged = pages.length > 1;
  const starts = isPaged ? pages.map((page) => page.start) : blockStarts(letters);
  const sections = starts.map((start, n) => ({
    start,
    end: starts[n + 1] ?? letters.length,
    element: starts.length > 1 ? h("div.page", { "data-page": isPaged && `Page ${n + 1}` }) : element,
  }));
  if (sections.length > 1) fill(element, sections.map((section) => section.element));

  function drawSection(section, stretches) {
    const inside = stretches.filter(({ span }) => span[0] < section.end && span[1] > section.start);
    // Most pages of a long document don't change from one field to the next.
    if (section.drawn === JSON.stringify(inside)) return;
    section.drawn = JSON.stringify(inside);
    const edges = inside.flatMap(({ span }) => span).filter((edge) => edge > section.start && edge < section.end);
    const cuts = [...new Set([section.start, section.end, ...edges])].sort((a, b) => a - b);
    fill(section.element, cuts.slice(0, -1).map((start, n) => {
      const words = letters.slice(start, cuts[n + 1]).join("");
      const over = inside.filter(({ span }) => span[0] <= start && start < span[1]);
      if (!over.length) return words;
      const owner = over.find((each) => each.pointer != null)?.pointer;
      const onclick = () => owner != null && getSelection().isCollapsed && onGoTo(owner);
      return h("mark", { class: over.flatMap((each) => each.kinds), "data-start": start, onclick }, words);
    }));
  }

  function draw({ record, field, offers, lead, matches, match }) {
    if (!text) return fill(element, h("span.absent", {}, "This document has no text."));
    const stretches = [
      ...record.fields.map((each) => ({ span: each.span, pointer: each.pointer, kinds: [each.waits && "flag", each === field && "current"] })),
      ...[...offers, lead].map((each) => ({ span: each?.span, kinds: ["lead"] })),
      ...matches.map((span) => ({ span, kinds: ["match", span === match && "chosen"] })),
    ].filter(({ span }) => span);
    for (const section of sections) drawSection(section, stretches);
  }

  function onpointerdown() {
    // The pointer may be let go outside the text.
    addEventListener("pointerup", pickSelection, { once: true });
  }

  function pickSelection() {
    const selection = getSelection();
    const selected = selection.toString();
    if (!selected.trim() || !element.contains(selection.anchorNode) || !element.contains(selection.focusNode)) return;
    const range = selection.getRangeAt(0);
    const before = new Range();
    before.setStart(element, 0);
    before.setEnd(range.startContainer, range.startOffset);
    const start = [...before.toString()].length;
    const span = [start, start + [...range.toString()].length];
    selection.removeAllRanges();
    onPick({ text: selected.trim(), span });
  }

  function onscroll() {
    if (!isPaged) return;
    const line = element.getBoundingClientRect().top + element.clientHeight / 3;
    onPage(Math.max(1, sections.findLastIndex((section) => section.element.getBoundingClientRect().top <= line) + 1));
  }

  return {
    element,
    draw,
    reveal: ({ span }) => element.querySelector(`mark[data-start="${span[0]}"]`)?.scrollIntoView({ block: "nearest" }),
    turnTo: (number) => isPaged && (element.scrollTop = sections[number - 1].element.offsetTop),
  };
}
