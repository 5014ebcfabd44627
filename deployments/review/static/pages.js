// The document's pages as images, with each value boxed. A page is fetched when it comes into view.
import { get, send } from "./api.js";
import { fill, h } from "./dom.js";
import { boxAt, pickWords } from "./picking.js";
import { fieldName } from "./words.js";

const LETTER = [612, 792];
const EDGE_PIXELS = 1600;

const overlap = (one, other) => Boolean(one && other) && one[0] < other[1] && other[0] < one[1];
const imagePath = (record, number, scale = 1) => `records/${record.record}/pages/${number}${scale > 1 ? `?scale=${scale}` : ""}`;
const newImage = (path, number) => h("img", { src: `api/${path}`, alt: `Page ${number}`, draggable: "false" });

// The first page to be shown of the next record. No page is cached, so the element itself is kept.
let ahead = null;

export function fetchPageAhead(record) {
  if (!record.page_count || localStorage.getItem("view") === "text") return;
  const number = record.fields.find((field) => field.pointer === record.todo[0])?.boxes[0]?.page ?? 1;
  const path = imagePath(record, number);
  ahead = { path, image: newImage(path, number) };
}

export function pagesView(record, { pages }, { onPick, onGoTo, onPage, onFailure }) {
  const fetchedAhead = ahead;
  let marks = null;
  let revealing = null;
  const sheets = pages.map(({ start, size }, n) => {
    const layer = h("div.layer");
    const sheet = { number: n + 1, start, end: pages[n + 1]?.start ?? Infinity, layer, words: [], values: [] };
    const [width, height] = size ?? LETTER;
    sheet.element = h("div.paper", { "data-page": sheet.number }, layer);
    sheet.element.style.setProperty("--aspect", width / height);
    pickWords(sheet, { onPick, onGoTo });
    return sheet;
  });
  const element = h("div.pages", { tabindex: 0, role: "document", "aria-label": "The document's pages", onscroll }, sheets.map((sheet) => sheet.element));
  const watcher = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) (isIntersecting ? load : unload)(sheets[target.dataset.page - 1]);
  }, { root: element, rootMargin: "25% 0px" });
  for (const sheet of sheets) watcher.observe(sheet.element);

  // The page with the current value is drawn before its neighbours, which would slow it.
  let foremost = null;

  async function load(sheet) {
    sheet.isNear = true;
    if (sheet !== foremost) await foremost?.image?.decode().catch(() => {});
    if (!sheet.isNear) return;
    loadImage(sheet);
    loadWords(sheet);
    drawSheet(sheet);
  }

  function unload(sheet) {
    sheet.isNear = false;
    sheet.image?.removeAttribute("src");
    sheet.element.replaceChildren(fill(sheet.layer));
    sheet.image = sheet.scale = null;
  }

  function loadImage(sheet) {
    const pixels = Math.max(sheet.element.offsetWidth, sheet.element.offsetHeight) * devicePixelRatio;
    const scale = pixels > 1.25 * EDGE_PIXELS && sheet.image?.complete ? 2 : 1;
    if (sheet.scale >= scale) return;
    const path = imagePath(record, sheet.number, scale);
    const image = fetchedAhead?.path === path && fetchedAhead.image.hasAttribute("src") ? fetchedAhead.image : newImage(path, sheet.number);
    Object.assign(sheet, { image, scale });
    image.decode().then(() => {
      if (sheet.image !== image) return;
      sheet.element.querySelector("img")?.remove();
      sheet.element.prepend(image);
      if (!pages[sheet.number - 1].size) sheet.element.style.setProperty("--aspect", image.naturalWidth / image.naturalHeight);
      loadImage(sheet);
    // An image's error doesn't say why.
    }, () => sheet.image === image && send(path).then(() => (sheet.scale = null), onFailure));
  }

  // The boxes of the rows that the page has not fetched come with the words.
  function loadWords(sheet) {
    const shown = marks?.record;
    const state = shown?.is_partial ? `${shown.version} ${shown.draft?.changes.length}` : "whole";
    if (sheet.state !== state) {
      sheet.state = state;
      sheet.loading = get(`internal/records/${record.record}/words/${sheet.number}`).then(({ words, values }) => {
        if (sheet.state !== state) return;
        Object.assign(sheet, { words: words.map(([start, end, text, box]) => ({ start, end, text, box })), values });
        drawSheet(sheet);
      }, () => (sheet.state = null));
    }
    return sheet.loading;
  }

  const wordBoxes = (sheet, [start, end]) => sheet.words.filter((word) => word.start < end && word.end > start).map((word) => word.box);

  function drawSheet(sheet) {
    if (!marks || !sheet.isNear) return;
    const { record: shown, field, offers, lead, matches, match } = marks;
    const here = (place) => (place?.boxes ?? []).filter(({ page }) => page === sheet.number).map(({ box }) => box);
    const fetched = new Set(shown.fields.map((each) => each.pointer));
    sheet.boxed = [
      ...shown.fields.map((each) => ({ pointer: each.pointer, waits: each.waits, isSettled: each.state === "done", boxes: here(each) })),
      ...(shown.is_partial ? sheet.values.filter(({ pointer }) => !fetched.has(pointer)) : []),
    ];
    fill(sheet.layer,
      sheet.boxed.map(({ pointer, waits, isSettled, boxes }) => boxes.map((box) =>
        boxAt(box, { class: ["value", waits && "flag", isSettled && "settled", pointer === field?.pointer && "current"], title: fieldName(pointer), "data-field": pointer }))),
      // An offer that is a part of the value, or has it in it, would only hide it.
      offers.map((offer, n) => !overlap(offer.span, field.span) && here(offer).map((box, line) => boxAt(box, { class: ["offer"], "data-key": line === 0 && n + 1 }))),
      here(lead).map((box) => boxAt(box, { class: ["lead"] })),
      matches.filter(([start, end]) => start < sheet.end && end > sheet.start).map((span) =>
        wordBoxes(sheet, span).map((box) => boxAt(box, { class: ["match", span === match && "chosen"] }))));
  }

  function draw(newMarks) {
    marks = newMarks;
    for (const sheet of sheets.filter((each) => each.isNear)) {
      loadWords(sheet);
      drawSheet(sheet);
    }
  }

  async function reveal(place) {
    revealing = place;
    const [first] = place.boxes ?? [];
    const sheet = first ? sheets[first.page - 1] : sheets.findLast(({ start }) => start <= place.span[0]) ?? sheets[0];
    if (!first) await loadWords(sheet);
    if (revealing === place) scrollTo(sheet, first?.box ?? wordBoxes(sheet, place.span)[0] ?? [0, 0, 0, 0]);
  }

  // A box that is well within view stays where it is. Any other is brought to the middle.
  function scrollTo(sheet, [left, top, right, bottom]) {
    const [paper, pane] = [sheet.element.getBoundingClientRect(), element.getBoundingClientRect()];
    const shift = (from, to, size, margin) => (from < size * margin || to > size * (1 - margin) ? (from + to - size) / 2 : 0);
    const x = (share) => paper.left + share * paper.width - pane.left;
    const y = (share) => paper.top + share * paper.height - pane.top;
    element.scrollBy(shift(x(left), x(right), element.clientWidth, 0.02), shift(y(top), y(bottom), element.clientHeight, 0.12));
    turnedTo = element.scrollTop;
    onPage(sheet.number);
    foremost = sheet;
    load(sheet);
  }

  // Where the page itself last scrolled to. There, it knows better which page is meant.
  let turnedTo = null;

  function onscroll() {
    if (element.scrollTop === turnedTo) return;
    const line = element.scrollTop + element.clientHeight / 3;
    onPage(Math.max(1, sheets.findLastIndex((sheet) => sheet.element.offsetTop <= line) + 1));
  }

  function turnTo(number) {
    element.scrollTop = sheets[number - 1].element.offsetTop;
    turnedTo = element.scrollTop;
  }

  // The current value stays where it is on the screen, or else the middle of the view does.
  function zoom(level) {
    const pane = element.getBoundingClientRect();
    const current = element.querySelector(".box.current")?.getBoundingClientRect();
    const isInView = current && current.top > pane.top && current.bottom < pane.bottom;
    const [x, y] = isInView ? [current.left - pane.left, current.top - pane.top] : [pane.width / 2, pane.height / 2];
    const shares = [(element.scrollLeft + x) / element.scrollWidth, (element.scrollTop + y) / element.scrollHeight];
    element.style.setProperty("--zoom", level);
    if (!element.isConnected) return;
    element.scrollTo(shares[0] * element.scrollWidth - x, shares[1] * element.scrollHeight - y);
    if (isInView) element.querySelector(".box.current").scrollIntoView({ block: "nearest", inline: "nearest" });
    for (const sheet of sheets.filter((each) => each.isNear)) loadImage(sheet);
  }

  return { element, draw, reveal, turnTo, zoom };
}
