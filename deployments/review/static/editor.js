// An editor that fits a field's type. It gives JSON text, so that no digit is lost.
import { button, fill, h } from "./dom.js";
import { fieldName, plain, sentence } from "./words.js";

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;
const HINTS = { number: "such as 1234.5", integer: "a whole number", date: "YYYY-MM-DD", json: "as JSON" };

function choiceInput(choices, json) {
  const options = choices.map((choice) => h("option", { value: choice, selected: choice === json }, plain(choice)));
  const select = h("select", { size: Math.max(2, Math.min(choices.length, 6)) }, options);
  if (select.selectedIndex < 0) select.selectedIndex = 0;
  return select;
}

function textInput(type, json) {
  const text = type === "json" ? json : json === "null" ? "" : plain(json);
  const rows = Math.min(6, Math.ceil(text.length / 55) + text.split("\n").length - 1);
  const isLong = ["text", "json"].includes(type);
  const input = isLong ? h("textarea", { rows: Math.max(1, rows) }) : h("input", { autocomplete: "off" });
  if (["number", "integer"].includes(type)) input.inputMode = "decimal";
  return Object.assign(input, { value: text, placeholder: HINTS[type] ?? "", spellcheck: false });
}

// The date itself is typed, since a browser's own field orders its parts by its own locale.
function calendar(input) {
  const onchange = () => {
    input.value = picker.value;
    input.focus();
  };
  const picker = h("input.unseen", { type: "date", tabindex: -1, "aria-hidden": "true", onchange });
  return [picker, button("Calendar", null, () => {
    picker.value = /^\d{4}-\d\d-\d\d$/.test(input.value) ? input.value : "";
    picker.showPicker();
  })];
}

function read(type, text) {
  if (["enum", "boolean", "json"].includes(type)) return text;
  if (type === "text") return JSON.stringify(text);
  const bare = text.trim();
  if (!bare) throw new Error("type a value, or press Esc and then A to mark it absent");
  if (type === "date") return JSON.stringify(bare);
  if (NUMBER.test(bare)) return bare;
  if (type === "number_or_text") return JSON.stringify(text);
  throw new Error(`type ${type === "integer" ? "a whole number" : "a number such as 1234.5"}, without separators`);
}

export function editor(pointer, shape, json, { onSave, onCancel }) {
  const { type } = shape;
  const choices = type === "boolean" ? ["true", "false"] : type === "enum" && shape.choices_json;
  const input = choices ? choiceInput(choices, json) : textInput(type, json);
  input.setAttribute("aria-label", `New value for ${fieldName(pointer)}`);
  input.setAttribute("aria-describedby", "problem");
  const problem = h("div.problem", { id: "problem", role: "alert" });

  function complain(message, ...more) {
    fill(problem, h("p", {}, sentence(message)), more);
    input.setAttribute("aria-invalid", "true");
    focus();
  }

  function submit() {
    try {
      onSave(read(type, input.value));
    } catch (error) {
      complain(error.message);
    }
  }

  function onkeydown(event) {
    event.stopPropagation();
    if (event.key === "Escape") onCancel();
    const isNewLine = event.shiftKey && input.matches("textarea");
    if (event.key === "Enter" && event.target === input && !isNewLine && !event.isComposing) {
      event.preventDefault();
      if (!event.repeat) submit();
    }
  }

  // For keys that were pressed before the editor had opened.
  function press(key) {
    if (key === "Enter") submit();
    else if (key === "Escape") onCancel();
    else if (choices) {
      const named = choices.findIndex((choice) => plain(choice).toLowerCase().startsWith(key.toLowerCase()));
      const moved = input.selectedIndex + ({ ArrowDown: 1, ArrowUp: -1 }[key] ?? 0);
      input.selectedIndex = named >= 0 ? named : Math.max(0, Math.min(choices.length - 1, moved));
    } else if (key === "Backspace") {
      const isRange = input.selectionStart < input.selectionEnd;
      input.setRangeText("", Math.max(0, input.selectionStart - !isRange), input.selectionEnd, "end");
    } else if ([...key].length === 1) input.setRangeText(key, input.selectionStart, input.selectionEnd, "end");
  }

  function focus() {
    input.focus();
    if (!choices) input.select();
  }

  const element = h("div.editor", { onkeydown },
    h("div.inputs", {}, input, type === "date" && calendar(input)), problem,
    h("div.actions", {}, button("Save", "Enter", submit, "primary"), button("Cancel", "Esc", onCancel),
      !choices && type !== "json" && h("span.hint", {}, "or select text in the document")));
  return { element, complain, press, focus };
}
