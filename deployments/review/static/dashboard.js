// Progress, the errors that remain, and how each field fares.
import { get } from "./api.js";
import { button, empty, fill, h, main, table } from "./dom.js";
import { address } from "./filters.js";
import { count, fieldName, percent, sentence } from "./words.js";

const number = (n) => n.toLocaleString("en");
const tile = (title, figure, ...lines) =>
  h("section.card.tile", {}, h("h2", {}, title), h("p.figure", {}, figure), lines.filter(Boolean).map((line) => h("p.hint", {}, line)));
const rate = (share, tone) => h("td.rate", {},
  h("progress", { class: [tone], value: share ?? 0, "aria-hidden": "true" }), h("span", {}, percent(share)));

function errorsTile(errors, progress) {
  const title = "Errors left in unflagged fields";
  const early = errors.out_of_turn > 0 && `${number(errors.out_of_turn)} done out of turn will count once those drawn earlier are done.`;
  if (errors.estimate == null) {
    return tile(title, "Not known yet", progress.sample_waiting
      ? h("a", { href: address("review", { reason: "sample" }) }, "Do some spot checks to get an estimate.")
      : "No field was drawn for a spot check. Raise the review_sample setting.", early);
  }
  return tile(title, [`about ${number(errors.estimate)}`, h("small", {}, ` (${number(errors.low)} to ${number(errors.high)})`)],
    `A ${percent(errors.confidence)} interval for ${count(errors.unchecked, "unchecked value")}, from ${count(errors.errors, "error")} in ${count(errors.checked, "spot check")}.`, early);
}

function show({ progress, records, overall, fields, remaining_errors }) {
  const hasSeveral = new Set(fields.map((row) => row.contract)).size > 1;
  const row = (each) => h("tr", {},
    h("td", {}, h("a", { href: address("browse", { field: each.field, contract: hasSeveral && each.contract, state: "all" }) }, fieldName(each.field)),
      hasSeveral && h("span.hint", {}, ` ${each.contract}`)),
    h("td.number", {}, number(each.values)), rate(each.pass_rate, "good"),
    h("td.number", {}, number(each.flagged)), h("td.number", {}, number(each.decided)), rate(each.correction_rate, "flag"),
    h("td.number", {}, number(each.unflagged_corrected)));
  fill(main, h("div.sheet", {},
    h("div.tiles", {},
      tile("Flagged fields decided", [number(progress.decided), h("small", {}, ` of ${number(overall.flagged)}`)],
        `${number(progress.waiting)} waiting${progress.second ? `, ${number(progress.second)} of them for a second approver` : ""}, and ${count(progress.sample_waiting, "spot check")}.`),
      tile("Pass rate", percent(overall.pass_rate),
        `Values that were not flagged. Of ${count(records.ok + records.review + records.failed, "document")}, ${number(records.ok)} passed whole and ${number(records.failed)} failed.`),
      tile("Correction rate", percent(overall.correction_rate), `People changed ${number(overall.corrected)} of the ${count(overall.decided, "flagged value")} that they decided.`),
      errorsTile(remaining_errors, progress)),
    h("header", {}, h("h2", {}, "By field"), h("a.button", { href: "api/gold", download: true }, "Download gold rows")),
    fields.length
      ? h("div.card", {}, table("By field", ["Field", ["Values", true], "Pass rate", ["Flagged", true], ["Decided", true], "Correction rate", ["Changed unflagged", true]], fields.map(row)))
      : h("p.hint", {}, "There are no records yet.")));
}

export function dashboardPage() {
  let isClosed = false;
  const load = () => get("statistics").then(
    (figures) => isClosed || show(figures),
    (error) => isClosed || fill(main, empty("The figures can't be loaded", sentence(error.message), button("Try again", null, load, "primary"))));
  load();
  return { close: () => (isClosed = true) };
}
