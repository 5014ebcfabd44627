// Every field that matches the filters, as a table.
import { get } from "./api.js";
import { showBulk } from "./bulk.js";
import { button, empty, fill, h, main, table } from "./dom.js";
import { address, clear, isFiltered } from "./filters.js";
import { confirmBulkUndo, describeBulk } from "./undo.js";
import { badge, capital, count, fieldName, learnNames, percent, sentence, value } from "./words.js";

const PAGE = 50;

export function browsePage({ filter, offset }, app) {
  let isClosed = false;
  const isOfFailures = filter.state === "failed";
  const isOfDisagreements = ["disagrees", "disagreement", "disagreement_alone"].includes(filter.reason);
  const link = ({ record, id, source, pointer }) =>
    h("a", { href: address("review", { ...filter, state: "" }, { record, at: pointer }), title: source }, h("bdi", {}, id));
  const words = (code) => capital(app.overview.reasons.find((reason) => reason.code === code)?.words ?? code);
  const brief = (json) => value(json, { brief: true });

  function values({ changed, model_json, value_json, other_json, answers_json }) {
    const [first, second] = (isOfDisagreements && answers_json) || [value_json, other_json];
    const former = changed ? model_json : first;
    const isReplaced = former != null && former !== value_json;
    return [h("td", {}, isReplaced && [h("s.hint", {}, brief(former)), " "], brief(value_json)), h("td", {}, second != null && brief(second))];
  }

  const fieldRow = (item) => h("tr", {},
    h("td", {}, link(item)),
    h("td", {}, fieldName(item.pointer)),
    values(item),
    h("td.number", {}, percent(item.risk)),
    h("td.hint", {}, item.reasons.map(words).join(" · ")),
    h("td", {}, badge(item), item.held_by && item.state !== "done" && h("span.hint", {}, ` with ${item.held_by}`)));

  const itemTable = (items) => (isOfFailures
    ? table("Failed documents", ["Document", "Source", "Why it failed"], items.map((item) =>
      h("tr", {}, h("td", {}, link(item)), h("td", {}, h("bdi", {}, item.source)), h("td", {}, sentence(item.error)))))
    : table("Fields", ["Document", "Field", "Value", "Other value", ["Risk", true], "Why", "State"], items.map(fieldRow)));

  function reload() {
    app.refresh();
    load();
  }

  function listing({ items, total }) {
    if (total === 0) {
      const title = isOfFailures ? "No failed document matches" : isFiltered() ? "No field matches these filters" : "No field is waiting";
      return empty(title, "Choose another state to see fields that were decided.", isFiltered() && button("Clear filters", null, clear));
    }
    const canDecide = !["kept", "changed", "bulk", "failed"].includes(filter.state);
    const turn = (label, to) => button(label, null, () => (location.hash = address("browse", filter, { offset: to })));
    return [
      h("header", {}, h("h2", {}, count(total, isOfFailures ? "failed document" : "field")),
        canDecide && button("Decide all that match…", null, () => showBulk(filter, reload))),
      h("div.card", {}, itemTable(items)),
      total > PAGE && h("div.actions", {}, offset > 0 && turn("Previous", Math.max(offset - PAGE, 0)), offset + PAGE < total && turn("Next", offset + PAGE),
        h("span.hint", {}, `${offset + 1} to ${offset + items.length}`)),
    ];
  }

  function show(page, records, bulks) {
    learnNames(page.items);
    const others = records.filter(({ record }) => !page.items.some((item) => item.record === record));
    const bulkRow = (bulk) => h("li", {}, h("span", {}, describeBulk(bulk)), button("Undo", null, () => confirmBulkUndo(bulk, reload)));
    fill(main, h("div.sheet", {},
      listing(page),
      others.length > 0 && [h("header", {}, h("h2", {}, "Other documents that mention it")),
        h("div.card", {}, table("Documents", ["Document", "Source"], others.map((each) => h("tr", {}, h("td", {}, link(each)), h("td", {}, each.source)))))],
      bulks.length > 0 && [h("header", {}, h("h2", {}, "Your bulk decisions")), h("ul.card.bulks", {}, bulks.map(bulkRow))]));
  }

  async function load() {
    try {
      const [page, found, bulks] = await Promise.all([
        get("items", { ...filter, offset, limit: PAGE }),
        filter.q ? get("records", { q: filter.q }) : { records: [] },
        get("internal/saves", { only_bulk: true }),
      ]);
      if (isClosed) return;
      // The list has shrunk since this page of it was open.
      if (page.total > 0 && !page.items.length) return location.replace(address("browse", filter, { offset: Math.floor((page.total - 1) / PAGE) * PAGE }));
      show(page, found.records, bulks.saves);
    } catch (error) {
      if (!isClosed) fill(main, empty("The list can't be loaded", sentence(error.message), button("Try again", null, load, "primary")));
    }
  }

  load().then(() => isClosed || main.scrollTo(0, history.state?.scrolled ?? 0));
  const remember = (event) => event.target.closest("a") && history.replaceState({ scrolled: main.scrollTop }, "");
  main.addEventListener("click", remember);
  return {
    close() {
      isClosed = true;
      main.removeEventListener("click", remember);
    },
  };
}
