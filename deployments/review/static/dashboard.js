// Progress, the errors that remain, and how each field fares.
import { get, post } from "./api.js";
import { alarm, button, empty, fill, h, main, table } from "./dom.js";
import { address } from "./filters.js";
import { count, fieldName, number, percent, sentence, when } from "./words.js";

const REFRESH_MS = 3000;
const FEWEST_DRAWN = 20;

const tile = (title, figure, ...lines) =>
  h("section.card.tile", {}, h("h2", {}, title), h("p.figure", {}, figure), lines.filter(Boolean).map((line) => h("p.hint", {}, line)));
const rate = (share, tone) => h("td.rate", {},
  h("progress", { class: [tone], value: share ?? 0, "aria-hidden": "true" }), h("span", {}, percent(share)));

// A bound is rounded up, so that it stays one.
const atMost = (share) => `at most ${share < 0.1 ? Math.ceil(share * 1000) / 10 : Math.ceil(share * 100)}%`;

function errorsTile(errors, progress, records, draw) {
  const isKnown = errors.rate_high != null;
  const documents = records.ok + records.review;
  const toDo = progress.sample_waiting - errors.skipped;
  const toDraw = Math.min(Math.max(errors.more_checks - toDo, FEWEST_DRAWN), errors.unchecked - progress.sample_waiting, 1000);
  const element = tile("Unflagged values that are wrong", isKnown ? atMost(errors.rate_high) : "Not known yet",
    errors.more_checks > 0 && h("strong.caution", {}, `${isKnown ? "Too few spot checks to rely on" : "No spot check counts yet"}: about ${number(errors.more_checks)} more are needed.`),
    isKnown && `With ${percent(errors.confidence)} confidence, from ${count(errors.errors, "error")} in ${count(errors.checked, "spot check")}. `
      + `That is up to ${number(errors.high)} of ${count(errors.unchecked, "unchecked value")}, in up to ${number(Math.min(errors.high, documents))} of ${count(documents, "document")}.`,
    isKnown && errors.skipped > 0 && `The bound takes ${count(errors.skipped, "skipped check")} as wrong.`,
    errors.out_of_turn > 0 && `${number(errors.out_of_turn)} done out of turn will count once those drawn earlier are done.`,
    errors.not_covered > 0 && `It does not cover ${count(errors.not_covered, "value")} that nobody looks at: decided in bulk, or exempt by the contract.`);
  element.classList.add("errors");
  element.append(h("div.actions", {},
    toDo > 0 && h("a.button", { href: address("review", { reason: "sample" }) }, `Do ${count(toDo, "spot check")}`),
    errors.skipped > 0 && h("a.button", { href: address("browse", { reason: "sample", state: "skipped" }) }, `See ${count(errors.skipped, "skipped check")}`),
    toDraw > 0 && button(`Draw ${number(toDraw)} more`, null, (event) => draw(toDraw, event.currentTarget))));
  return element;
}

function certificateTile({ certified, lapsed, max_error, claim, checked, errors, advice, made }, progress) {
  const limit = `${Number((max_error * 100).toPrecision(6))}%`;
  const element = lapsed
    ? tile("Certificate", "Lapsed", `Since it was made on ${when(made)}, ${lapsed}. Run goodform certify again.`)
    : tile("Certificate", `${certified ? "Certified" : "Not certified"} at ${limit}`, claim,
      `From ${count(errors, "error")} in ${count(checked, "check")}, on ${when(made)}.`, ...advice.map((line) => line.replaceAll("`", "")));
  element.classList.add("certificate");
  element.append(h("div.actions", {},
    progress.checks_waiting > 0 && h("a.button", { href: address("review", { reason: "check" }) }, `Check ${count(progress.checks_waiting, "value")}`)));
  return element;
}

function show({ progress, records, overall, fields, remaining_errors, certificate }, draw) {
  const hasSeveral = new Set(fields.map((row) => row.contract)).size > 1;
  const row = (each) => h("tr", {},
    h("td", {}, h("a", { href: address("browse", { field: each.field, contract: hasSeveral && each.contract, state: "all" }) }, fieldName(each.field)),
      hasSeveral && h("span.hint", {}, ` ${each.contract}`)),
    h("td.number", {}, number(each.values)), rate(each.pass_rate, "good"),
    h("td.number", {}, number(each.flagged)), h("td.number", {}, number(each.decided)), rate(each.correction_rate, "flag"),
    h("td.number", {}, number(each.unflagged_corrected)));
  fill(main, h("div.sheet", {},
    certificate && certificateTile(certificate, progress),
    errorsTile(remaining_errors, progress, records, draw),
    h("div.tiles", {},
      tile("Flagged fields decided", [number(progress.decided), h("small", {}, ` of ${number(overall.flagged)}`)],
        `${number(progress.waiting)} waiting${progress.second ? `, ${number(progress.second)} of them for a second approver` : ""}, and ${count(progress.sample_waiting, "spot check")}.`,
        progress.bulk > 0 && h("a", { href: address("browse", { state: "bulk" }) }, `${number(progress.bulk)} decided in bulk, which no rate counts`)),
      tile("Pass rate", percent(overall.pass_rate),
        `Values that were not flagged. Of ${count(records.ok + records.review + records.failed, "document")}, ${number(records.ok)} passed whole and ${number(records.failed)} failed.`
          + (records.forgotten ? ` That leaves out ${count(records.forgotten, "forgotten document")}.` : ""),
        records.failed > 0 && h("a", { href: address("browse", { state: "failed" }) }, "List the failed documents")),
      tile("Correction rate", percent(overall.correction_rate), `People changed ${number(overall.corrected)} of the ${count(overall.seen, "flagged value")} that they looked at.`)),
    h("header", {}, h("h2", {}, "By field"), h("a.button", { href: "api/gold", download: true }, "Download gold rows")),
    fields.length
      ? h("div.card", {}, table("By field", ["Field", ["Values", true], "Pass rate", ["Flagged", true], ["Decided", true], "Correction rate", ["Changed unflagged", true]], fields.map(row)))
      : h("p.hint", {}, "There are no records yet.")));
}

export function dashboardPage(_, app) {
  let [isClosed, shown, timer] = [false, null, null];

  async function load() {
    clearTimeout(timer);
    try {
      const figures = await get("statistics");
      // Drawing it again would take the focus from whoever is tabbing through it.
      if (!isClosed && JSON.stringify(figures) !== shown) show(figures, draw);
      shown = JSON.stringify(figures);
    } catch (error) {
      if (!isClosed) fill(main, empty("The figures can't be loaded", sentence(error.message), button("Try again", null, load, "primary")));
      shown = null;
    }
    clearTimeout(timer);
    if (!isClosed) timer = setTimeout(load, REFRESH_MS);
  }

  async function draw(wanted, pressed) {
    Object.assign(pressed, { disabled: true, textContent: "Drawing…" });
    await post("spot-checks", { count: wanted }).catch((error) => alarm(sentence(error.message)));
    shown = null;
    app.refresh();
    load();
  }

  load();
  return {
    close() {
      isClosed = true;
      clearTimeout(timer);
    },
  };
}
