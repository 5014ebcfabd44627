// The filter bar. Its state lives in the address, so that a view can be bookmarked or shared.
import { $, fill, h } from "./dom.js";
import { capital, fieldName } from "./words.js";

const form = $("#filters");
const NAMES = ["q", "field", "reason", "contract", "state"];
const OPEN_STATES = [["", "To review"], ["skipped", "Skipped"], ["second", "Needs a second approver"], ["rule", "A check still fails"]];
const CLOSED_STATES = [["kept", "Confirmed"], ["changed", "Changed"], ["bulk", "Decided in bulk"], ["all", "Any state"], ["failed", "Failed documents"]];

export function place() {
  const [page, query] = location.hash.slice(1).split("?");
  const all = Object.fromEntries(new URLSearchParams(query));
  const filter = Object.fromEntries(NAMES.filter((name) => all[name]).map((name) => [name, all[name]]));
  if (page !== "browse" && !OPEN_STATES.some(([state]) => state === filter.state)) delete filter.state;
  const offset = Math.max(0, Math.trunc(Number(all.offset)) || 0);
  return { page: ["browse", "dashboard"].includes(page) ? page : "review", filter, record: all.record, at: all.at, offset };
}

export function address(page, filter = place().filter, more = {}) {
  const query = new URLSearchParams(Object.entries({ ...filter, ...more }).filter(([, value]) => value));
  return `#${page}${query.size ? `?${query}` : ""}`;
}

export const isFiltered = () => Object.keys(place().filter).length > 0;
export const clear = () => (location.hash = address(place().page, {}));

// After Back, even the control that has the focus follows the address.
export function showFilters(overview, { hasMoved = false } = {}) {
  const { page, filter } = place();
  const choices = {
    field: [["", "Any field"], ...overview.fields.filter(Boolean).map((field) => [field, fieldName(field)])],
    reason: [
      ["", "Any reason"],
      ["disagreement", "Disagreements"],
      ["disagreement_alone", "Disagreements, with no other reason"],
      ["sample", "Spot checks"],
      ...(overview.progress.checks_waiting ? [["check", "Checks for the certificate"]] : []),
      ...overview.reasons.map(({ code, words }) => [code, capital(words)]),
    ],
    contract: [["", "Any contract"], ...overview.contracts.map((label) => [label, label])],
    state: page === "browse" ? [...OPEN_STATES, ...CLOSED_STATES] : OPEN_STATES,
  };
  for (const [name, options] of Object.entries(choices)) {
    const select = form.elements[name];
    const chosen = filter[name] ?? "";
    if (!options.some(([value]) => value === chosen)) options.push([chosen, chosen]);
    // Rebuilding a list that is open would close it.
    if (select.dataset.shown !== JSON.stringify(options)) {
      select.dataset.shown = JSON.stringify(options);
      fill(select, options.map(([value, words]) => h("option", { value }, words)));
    }
    if (select.value !== chosen && (hasMoved || document.activeElement !== select)) select.value = chosen;
    select.classList.toggle("set", chosen !== "");
  }
  if (hasMoved || document.activeElement !== form.elements.q) form.elements.q.value = filter.q ?? "";
  form.elements.clear.hidden = !isFiltered();
  form.hidden = page === "dashboard";
}

function apply() {
  const filter = Object.fromEntries(NAMES.map((name) => [name, form.elements[name].value.trim()]));
  const isSame = address("", filter) === address("", place().filter);
  if (!isSame) location.hash = address(place().page, filter);
}

export const isChoosing = () => form.contains(document.activeElement);

form.addEventListener("change", apply);
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("keydown", (event) => {
  if (!["Enter", "Escape"].includes(event.key) || event.target.matches("button")) return;
  event.preventDefault();
  event.stopPropagation();
  ($(".field.current") ?? $("main")).focus();
  apply();
});
form.elements.clear.addEventListener("click", () => {
  $("main").focus();
  clear();
});
