// Picks words on a page image, by a click on one or by dragging a rectangle over several.
import { fill, h } from "./dom.js";

// As a share of the page.
const LEAST_DRAG = 0.004;
const SLACK = 0.003;
// How much of a word's width and height a rectangle must cover, if it is that large itself.
const LEAST_COVER = 0.4;

// A box is left, top, right and bottom, as shares of the page.
export function boxAt([left, top, right, bottom], attributes) {
  const element = h("div.box", attributes);
  const percent = (share) => `${share * 100}%`;
  Object.assign(element.style, { left: percent(left), top: percent(top), width: percent(right - left), height: percent(bottom - top) });
  return element;
}

const holds = ([left, top, right, bottom], [x, y], slack = 0) => left - slack <= x && x <= right + slack && top - slack <= y && y <= bottom + slack;
const middleOf = ([left, top, right, bottom]) => [(left + right) / 2, (top + bottom) / 2];

function wordAt(words, point) {
  // On a page that is askew, the boxes of two lines overlap.
  const distance = ({ box }) => Math.abs(middleOf(box)[1] - point[1]) + (holds(box, point) ? 0 : 1);
  return words.filter(({ box }) => holds(box, point, SLACK)).sort((a, b) => distance(a) - distance(b))[0];
}

const rectangle = (from, to) => [Math.min(from[0], to[0]), Math.min(from[1], to[1]), Math.max(from[0], to[0]), Math.max(from[1], to[1])];

function wordsBetween(words, from, to) {
  const ends = [wordAt(words, from), wordAt(words, to)];
  if (Math.hypot(to[0] - from[0], to[1] - from[1]) < LEAST_DRAG) return ends[0] ? [ends[0]] : [];
  const area = rectangle(from, to);
  // A drag that begins in the middle of a word means all of it, and so what stands below its start.
  for (const { box } of ends.filter(Boolean)) [area[0], area[2]] = [Math.min(area[0], box[0]), Math.max(area[2], box[2])];
  const covers = (box, low, high) => {
    const shared = Math.min(box[high], area[high]) - Math.max(box[low], area[low]);
    return shared >= LEAST_COVER * Math.min(box[high] - box[low], area[high] - area[low]);
  };
  return words.filter((word) => ends.includes(word) || (covers(word.box, 0, 2) && covers(word.box, 1, 3)));
}

function asSelection(picked, sheet) {
  const text = picked.map((word, n) => (n === 0 || picked[n - 1].end === word.start ? "" : " ") + word.text).join("");
  const isOneStretch = sheet.words.indexOf(picked.at(-1)) - sheet.words.indexOf(picked[0]) === picked.length - 1;
  const owner = sheet.boxed?.find(({ boxes }) => picked.every((word) => boxes.some((box) => holds(box, middleOf(word.box)))));
  return { text, span: isOneStretch ? [picked[0].start, picked.at(-1).end] : null, owner: owner?.pointer };
}

export function pickWords(sheet, { onPick, onGoTo }) {
  const paper = sheet.element;
  const shown = h("div.layer");
  let from = null;

  function pointOf(event) {
    const { left, top, width, height } = paper.getBoundingClientRect();
    return [(event.clientX - left) / width, (event.clientY - top) / height];
  }

  paper.addEventListener("pointerdown", (event) => {
    // A finger scrolls, and picks only by a tap.
    if (event.button !== 0) return;
    from = pointOf(event);
    if (event.pointerType !== "touch") paper.setPointerCapture(event.pointerId);
  });
  // The focus stays with the field or its editor.
  paper.addEventListener("mousedown", (event) => event.preventDefault());
  paper.addEventListener("pointermove", (event) => {
    const to = pointOf(event);
    const picked = wordsBetween(sheet.words, from ?? to, to);
    paper.append(fill(shown, picked.map(({ box }) => boxAt(box, { class: ["picked"] })), from && boxAt(rectangle(from, to), { class: ["area"] })));
  });
  paper.addEventListener("pointerup", async (event) => {
    if (!from) return;
    const [start, end] = [from, pointOf(event)];
    from = null;
    fill(shown);
    await sheet.loading;
    const picked = wordsBetween(sheet.words, start, end);
    if (!picked.length) return;
    const selection = asSelection(picked, sheet);
    if (event.altKey && selection.owner != null) onGoTo(selection.owner);
    else onPick(selection);
  });
  for (const name of ["pointerleave", "pointercancel"]) {
    paper.addEventListener(name, () => {
      from = null;
      fill(shown);
    });
  }
}
