// The document beside the fields: as page images or as text, with its toolbar.
import { get, send } from "./api.js";
import { alarm, button, h } from "./dom.js";
import { finder } from "./find.js";
import { numberedOffers } from "./offers.js";
import { pagesView } from "./pages.js";
import { textView } from "./text.js";
import { sentence } from "./words.js";

const ZOOMS = [0.5, 0.67, 0.8, 1, 1.25, 1.5, 2, 3, 4];
const LEADS = {
  alternative: "Showing another value that it could be.",
  choice: "Showing a choice that the document names.",
  row: "Showing the values next to it.",
  label: "Showing where the document seems to name it.",
};

// `content` has the document's text, metadata and pages.
export function documentPane(record, content, act) {
  const pageCount = content.pages.length;
  // A record of the first release has pages, but no boxes to draw on them.
  const prefersText = localStorage.getItem("view") === "text" || !content.pages.some((page) => page.size);
  const body = h("div.viewer");
  const note = h("p.lead", { role: "status" });
  const pageInput = h("input.page-number", { inputmode: "numeric", "aria-label": "Page", value: 1, onchange: () => turnTo(Number(pageInput.value)) });
  const zoomLabel = button("100%", null, () => zoomTo(1), "plain");
  const zoomControls = h("span.zoom", {}, iconButton("−", "Zoom out", () => zoomBy(-1)), zoomLabel, iconButton("+", "Zoom in", () => zoomBy(1)));
  const switcher = button("", "t", toggle, "plain");
  const find = finder(content.text, onFound);
  let view, isText;
  let zoom = Number(sessionStorage.getItem("zoom")) || 1;
  // What is drawn over the document, and the place that was last scrolled to.
  const marks = { record, field: null, offers: [], lead: null, matches: [], match: null };
  let [focusedOn, focus] = [null, null];

  function useView(asText) {
    isText = asText;
    const events = { onPick: act.fill, onGoTo: act.goTo, onPage: (number) => (pageInput.value = number), onFailure };
    view = asText ? textView(content, events) : pagesView(record, content, events);
    body.replaceChildren(view.element);
    switcher.firstChild.data = asText ? "Page" : "Text";
    zoomControls.hidden = asText;
    zoomTo(zoom);
  }

  function redraw(place) {
    view.draw(marks);
    if (place) view.reveal(place);
  }

  function toggle() {
    const page = Number(pageInput.value);
    useView(!isText);
    localStorage.setItem("view", isText ? "text" : "page");
    turnTo(page);
    redraw(marks.match ? { span: marks.match } : focus);
  }

  function onFailure(refusal) {
    if (isText || !element.isConnected) return;
    useView(true);
    redraw(focus);
    alarm(`The page can't be shown, so this is its text. ${sentence(refusal.message)}`);
  }

  function zoomTo(level) {
    zoom = level;
    sessionStorage.setItem("zoom", zoom);
    zoomLabel.textContent = `${Math.round(zoom * 100)}%`;
    view.zoom?.(zoom);
  }

  const zoomBy = (steps) => isText || zoomTo(ZOOMS[ZOOMS.indexOf(zoom) + steps] ?? zoom);

  function turnTo(number) {
    pageInput.value = Math.min(Math.max(Math.trunc(number) || 1, 1), pageCount || 1);
    view.turnTo(Number(pageInput.value));
  }

  function onFound(matches, match) {
    Object.assign(marks, { matches, match });
    redraw(match && { span: match });
  }

  async function followLead(field, turn) {
    const { lead } = await get(`internal/records/${record.record}/lead`, { pointer: field.pointer }).catch(() => ({}));
    if (turn !== focusedOn || lead === undefined) return;
    const isInText = lead?.kind === "value" || field.editor.type === "list";
    note.textContent = isInText ? "" : `This value has no place in the document. ${LEADS[lead?.kind] ?? ""}`;
    marks.lead = focus = lead;
    redraw(lead);
  }

  function show(shown, field) {
    Object.assign(marks, { record: shown, field, offers: field ? numberedOffers(field) : [] });
    const turn = JSON.stringify([field?.pointer, field?.span, field?.value_json]);
    if (turn === focusedOn) return redraw();
    focusedOn = turn;
    marks.lead = null;
    note.textContent = "";
    focus = field?.span ? field : null;
    redraw(focus);
    if (field && !field.span) followLead(field, turn);
  }

  const keys = {
    t: () => pageCount && toggle(),
    "+": () => zoomBy(1),
    "=": () => zoomBy(1),
    "-": () => zoomBy(-1),
    0: () => zoomTo(1),
    PageUp: () => turnTo(Number(pageInput.value) - 1),
    PageDown: () => turnTo(Number(pageInput.value) + 1),
    Find: find.focus,
  };
  const metadata = Object.entries(content.metadata);
  const element = h("section.pane.document", { "aria-label": "Document" },
    h("header", {},
      h("div.names", {}, h("h2", {}, h("bdi", {}, record.id)),
        h("p", {}, h("bdi", {}, record.source), " · ", h("bdi", {}, record.contract))),
      button("History", "h", act.history, "plain"),
      button("Original", "f", act.original, "plain")),
    h("div.toolbar", {}, find.element,
      pageCount > 0 && [
        h("span.pager", {}, iconButton("‹", "Previous page", keys.PageUp), pageInput, h("span.hint", {}, `of ${pageCount}`), iconButton("›", "Next page", keys.PageDown)),
        zoomControls, switcher]),
    body, note,
    metadata.length > 0 && h("dl.metadata", { "aria-label": "Metadata" }, metadata.map(([name, value]) =>
      h("div", {}, h("dt", {}, name), h("dd", {}, typeof value === "string" ? value : JSON.stringify(value))))));
  useView(prefersText);

  return {
    element,
    show,
    currentPage: () => Number(pageInput.value),
    // Says whether the key was taken.
    press(key) {
      keys[key]?.();
      return key in keys;
    },
  };
}

const iconButton = (sign, label, onclick) => h("button.plain.icon", { type: "button", "aria-label": label, title: label, onclick }, sign);

export async function openOriginal({ record }, page) {
  const path = `records/${record}/original`;
  // Asked for first, so that a missing file is explained here and not in an empty tab.
  const reply = await send(path);
  reply.body.cancel();
  const isShown = reply.headers.get("Content-Type") === "application/pdf";
  h("a", { href: `api/${path}${isShown ? `#page=${page}` : ""}`, target: isShown && "_blank", download: !isShown }).click();
}
