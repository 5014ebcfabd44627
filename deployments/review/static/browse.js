// Every field that matches the filters, as a table.
import { get } from "./api.js";
import { showBulk } from "./bulk.js";
import { button, empty, fill, h, main, table } from "./dom.js";
import { address, clear, isFiltered } from "./filters.js";
import { badge, capital, count, fieldName, percent, sentence, value } from "./words.js";

const PAGE = 50;

export function browsePage({ filter }, app) {
  let isClosed = false;
  const link = ({ record, id, source, pointer }) =>
    h("a", { href: address("review", { ...filter, state: "" }, { record, at: pointer }), title: source }, h("bdi", {}, id));
  const words = (code) => capital(app.overview.reasons.find((reason) => reason.code === code)?.words ?? code);
  const row = (item) => h("tr", {},
    h("td", {}, link(item)),
    h("td", {}, fieldName(item.pointer)),
    h("td", {}, item.changed && item.model_json != null && [h("s.hint", {}, value(item.model_json, { brief: true })), " "], value(item.value_json, { brief: true })),
    h("td", {}, item.other_json != null && value(item.other_json, { brief: true })),
    h("td.number", {}, percent(item.risk)),
    h("td.hint", {}, item.reasons.map(words).join(" · ")),
    h("td", {}, badge(item), item.held_by && item.state !== "done" && h("span.hint", {}, ` with ${item.held_by}`)));

  function show(offset, { items, total }, records) {
    const others = records.filter(({ record }) => !items.some((item) => item.record === record));
    const canDecide = !["kept", "changed"].includes(filter.state);
    const turn = (label, to) => button(label, null, () => load(to).then(() => main.focus()));
    fill(main, h("div.sheet", {},
      total === 0
        ? empty(isFiltered() ? "No field matches these filters" : "No field is waiting", "Choose another state to see fields that were decided.",
          isFiltered() && button("Clear filters", null, clear))
        : [
          h("header", {}, h("h2", {}, count(total, "field")),
            canDecide && button("Decide all that match…", null, () => showBulk(filter, () => app.refresh() && load(0)))),
          h("div.card", {}, table("Fields", ["Document", "Field", "Value", "Other value", ["Risk", true], "Why", "State"], items.map(row))),
          total > PAGE && h("div.actions", {}, offset > 0 && turn("Previous", offset - PAGE), offset + PAGE < total && turn("Next", offset + PAGE),
            h("span.hint", {}, `${offset + 1} to ${offset + items.length}`)),
        ],
      others.length > 0 && [h("header", {}, h("h2", {}, "Other documents that mention it")),
        h("div.card", {}, table("Documents", ["Document", "Source"], others.map((each) => h("tr", {}, h("td", {}, link(each)), h("td", {}, each.source)))))]));
  }

  async function load(offset) {
    try {
      const [page, found] = await Promise.all([
        get("items", { ...filter, offset, limit: PAGE }),
        filter.q ? get("records", { q: filter.q }) : { records: [] },
      ]);
      if (!isClosed) show(offset, page, found.records);
    } catch (error) {
      if (!isClosed) fill(main, empty("The list can't be loaded", sentence(error.message), button("Try again", null, () => load(offset), "primary")));
    }
  }

  load(0);
  return { close: () => (isClosed = true) };
}
