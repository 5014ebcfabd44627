// An editor that fits a field's type. The server reads what is typed, as it reads what is selected.
import { button, fill, h } from "./dom.js";
import { fieldName, plain, sentence } from "./words.js";

const HINTS = { number: "such as 1,234.50", integer: "a whole number", date: "such as 2026-01-12", json: "as JSON" };
const READ_BY_SERVER = ["number", "integer", "number_or_text", "date"];
const PREVIEW_MS = 200;

export const canBeFilled = ({ type }) => !["list", "object", "json"].includes(type);

function textOf(type, json) {
  if (["json", "enum", "boolean"].includes(type)) return json;
  if (json === "null") return "";
  // Typed again with one digit changed, 1.234 could be read as over a thousand.
  return /^-?[1-9]\d{0,2}\.\d{3}$/.test(json) ? `${json}0` : plain(json);
}

function choiceInput(choices, json) {
  const options = choices.map((choice) => h("option", { value: choice, selected: choice === json }, plain(choice)));
  const select = h("select", { size: Math.max(2, Math.min(choices.length, 6)) }, options);
  return select;
}

function textInput(type, text) {
  const rows = Math.min(6, Math.ceil(text.length / 55) + text.split("\n").length - 1);
  const isLong = ["text", "json"].includes(type);
  const input = isLong ? h("textarea", { rows: Math.max(1, rows) }) : h("input", { autocomplete: "off" });
  return Object.assign(input, { value: text, placeholder: HINTS[type] ?? "", spellcheck: false });
}

// The date itself is typed, since a browser's own field orders its parts by its own locale.
function calendar(input) {
  const onchange = () => {
    input.value = picker.value;
    input.dispatchEvent(new Event("input"));
    input.focus();
  };
  const picker = h("input.unseen", { type: "date", tabindex: -1, "aria-hidden": "true", onchange });
  return [picker, button("Calendar", null, () => {
    picker.value = /^\d{4}-\d\d-\d\d$/.test(input.value) ? input.value : "";
    picker.showPicker();
  })];
}

// The keys of a change that say what its value is.
function valueOf(type, text) {
  if (!text.trim()) throw new Error("give a value, or press Esc and then A to mark it absent");
  if (type === "text") return { value_json: JSON.stringify(text) };
  if (READ_BY_SERVER.includes(type)) return { text };
  try {
    JSON.parse(text);
  } catch {
    throw new Error("something is missing or extra: check the quotes, commas and brackets");
  }
  return { value_json: text };
}

export function editor(pointer, shape, before, { onSave, onCancel, onInput, read }) {
  const { type } = shape;
  const choices = type === "boolean" ? ["true", "false"] : type === "enum" && shape.choices_json;
  const input = choices ? choiceInput(choices, before) : textInput(type, textOf(type, before));
  const untouched = input.value;
  input.setAttribute("aria-label", `New value for ${fieldName(pointer)}`);
  input.setAttribute("aria-describedby", "problem");
  const problem = h("div.problem", { id: "problem", role: "alert" });
  const remark = h("span.hint", {}, canBeFilled(shape) && "or pick words in the document");
  // The value that the input was last given. While its text stands, it need not be read again.
  let known = before === "null" || choices ? null : { text: untouched, change: { value_json: before } };
  let previewing;

  function complain(message) {
    fill(problem, h("p", {}, sentence(message)));
    input.setAttribute("aria-invalid", "true");
    focus();
  }

  function submit(moveBy) {
    try {
      onSave(known?.text === input.value ? known.change : valueOf(type, input.value), moveBy);
    } catch (error) {
      complain(error.message);
    }
  }

  function changed() {
    fill(problem);
    input.removeAttribute("aria-invalid");
    onInput(input.value);
    clearTimeout(previewing);
    if (READ_BY_SERVER.includes(type) && input.value !== known?.text) previewing = setTimeout(preview, PREVIEW_MS);
  }

  async function preview() {
    const text = input.value;
    const value = await read(text).then(plain, () => text);
    if (input.value === text) fill(remark, value !== text && `Reads as ${value}`);
  }

  const isDirty = () => input.value !== untouched;

  function onkeydown(event) {
    event.stopPropagation();
    if (event.key === "Escape") onCancel();
    if (event.target !== input || event.isComposing) return;
    if (event.key === "Tab" && input.closest("td")) {
      event.preventDefault();
      (isDirty() ? submit : onCancel)(event.shiftKey ? "left" : "right");
    }
    const isNewLine = event.shiftKey && input.matches("textarea");
    if (event.key === "Enter" && !isNewLine) {
      event.preventDefault();
      if (!event.repeat) submit();
    }
  }

  // For keys that were pressed before the editor had opened.
  function press(key) {
    if (key === "Enter") return submit();
    if (key === "Escape") return onCancel();
    if (choices) {
      const named = choices.findIndex((choice) => plain(choice).toLowerCase().startsWith(key.toLowerCase()));
      const moved = input.selectedIndex + ({ ArrowDown: 1, ArrowUp: -1 }[key] ?? 0);
      input.selectedIndex = named >= 0 ? named : Math.max(0, Math.min(choices.length - 1, moved));
    } else if (key === "Backspace") {
      const isRange = input.selectionStart < input.selectionEnd;
      input.setRangeText("", Math.max(0, input.selectionStart - (isRange ? 0 : 1)), input.selectionEnd, "end");
    } else if ([...key].length === 1) input.setRangeText(key, input.selectionStart, input.selectionEnd, "end");
    input.focus();
    changed();
  }

  function focus() {
    input.focus();
    if (!choices) input.select();
  }

  function put(text) {
    input.value = text;
    changed();
    focus();
  }

  // Takes a value that was read from the document. `more` is shown beside the buttons.
  function pick(json, span, more) {
    known = { text: textOf(type, json), change: { value_json: json, ...(span && { span }) } };
    fill(remark, more);
    put(known.text);
  }

  input.addEventListener("input", changed);
  return {
    pointer,
    isJson: type === "json",
    // In a grid, the input goes in its cell and the controls below the grid.
    input: h("div.editor.inputs", { onkeydown }, input),
    controls: h("div.editor", { onkeydown }, problem,
      h("div.actions", {}, button("Save", "Enter", () => submit(), "primary"), button("Cancel", "Esc", () => onCancel()), type === "date" && calendar(input), remark)),
    type: put,
    cancel: () => onCancel(),
    complain, press, focus, pick, isDirty,
  };
}
