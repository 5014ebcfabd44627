// The document, with the evidence for each field marked in it.
import { send } from "./api.js";
import { button, h } from "./dom.js";

// Spans count code points, and JavaScript's strings don't.
function pieces(record, onPick) {
  const letters = Array.from(record.text);
  const spans = record.fields.filter((field) => field.span && field.editor.type !== "list" && !field.changed);
  const pages = record.pages.length > 1 ? record.pages : [];
  const edges = [0, letters.length, ...spans.flatMap((field) => field.span), ...pages];
  const cuts = [...new Set(edges)].sort((a, b) => a - b);
  return cuts.slice(0, -1).map((start, n) => {
    const text = letters.slice(start, cuts[n + 1]).join("");
    const over = spans.filter(({ span }) => span[0] <= start && start < span[1]);
    const page = pages.includes(start) && h("span.page", { "data-page": `Page ${pages.lastIndexOf(start) + 1}` });
    if (!over.length) return [page, text];
    const isOpen = over.some((field) => field.kind === "flagged" && field.state !== "done");
    const onclick = () => getSelection().isCollapsed && onPick(over[0].pointer);
    const mark = h("mark", { class: [isOpen && "flag"], onclick }, text);
    mark.pointers = over.map((field) => field.pointer);
    return [page, mark];
  });
}

export function documentPane(record, act) {
  const text = h("div.text", { tabindex: 0, role: "document", "aria-label": "The document's text", dir: "auto" },
    record.text ? pieces(record, act.moveTo) : h("span.absent", {}, "This document has no text."));
  const metadata = Object.entries(record.metadata);
  return h("section.pane.document", { "aria-label": "Document" },
    h("header", {},
      h("div.names", {}, h("h2", {}, h("bdi", {}, record.id)),
        h("p", {}, h("bdi", {}, record.source), " · ", h("bdi", {}, record.contract))),
      button("History", "h", act.history, "plain"),
      button("Original", "f", act.original, "plain")),
    text,
    metadata.length > 0 && h("dl.metadata", { "aria-label": "Metadata" }, metadata.map(([name, value]) =>
      h("div", {}, h("dt", {}, name), h("dd", {}, typeof value === "string" ? value : JSON.stringify(value))))));
}

export function highlight(pointer) {
  const marks = [...document.querySelectorAll(".text mark")];
  for (const mark of marks) mark.classList.toggle("current", mark.pointers.includes(pointer));
  marks.find((mark) => mark.pointers.includes(pointer))?.scrollIntoView({ block: "nearest" });
}

export function selectedText() {
  const selection = getSelection();
  const text = document.querySelector(".text");
  const isInside = text?.contains(selection.anchorNode) && text.contains(selection.focusNode);
  return isInside ? selection.toString().trim() : "";
}

export async function openOriginal({ record }) {
  const path = `records/${record}/original`;
  // Asked for first, so that a missing file is explained here and not in an empty tab.
  const reply = await send(path);
  reply.body.cancel();
  const isShown = reply.headers.get("Content-Type") === "application/pdf";
  h("a", { href: `api/${path}`, target: isShown && "_blank", download: !isShown }).click();
}
