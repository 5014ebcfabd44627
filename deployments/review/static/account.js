// Signing in and out, or where there are no tokens, choosing a name.
import { post } from "./api.js";
import { button, dialog, fill, h, main } from "./dom.js";
import { forgetAllTyping } from "./typing.js";
import { sentence } from "./words.js";

function form(label, input, action, onSubmit) {
  const problem = h("p.problem", { role: "alert" });
  const onsubmit = (event) => {
    event.preventDefault();
    onSubmit(input.value.trim()).catch((error) => {
      problem.textContent = sentence(error.message);
      input.select();
    });
  };
  return h("form.ask", { onsubmit }, h("label", {}, label, input), problem, h("button.primary", {}, action));
}

export function showSignIn(restart) {
  const input = h("input", { type: "password", autocomplete: "current-password", required: true });
  fill(main, h("section.empty", {}, h("h2", {}, "Sign in to review"),
    h("p", {}, "Whoever runs this queue has given you a token of your own."),
    form("Token", input, "Sign in", (token) => post("session", { token }).then(restart))));
  input.focus();
}

export function showAccount({ reviewer, sign_in }, { leave, start, route }) {
  // The leases are given back first, while the requests are still this reviewer's.
  const change = async (work) => {
    await leave();
    try {
      await work();
    } catch (error) {
      route();
      throw error;
    }
    forgetAllTyping();
    box.close();
    start();
  };
  const problem = h("p.problem", { role: "alert" });
  const signOut = () => change(() => post("sign-out")).catch((error) => (problem.textContent = `You are still signed in: ${error.message}.`));
  const input = h("input", { value: reviewer, maxlength: 80, required: true, autofocus: true });
  const box = dialog(sign_in ? `Signed in as ${reviewer}` : "Your name", sign_in
    ? [button("Sign out", null, signOut, "primary"), problem]
    : form("Decisions are recorded under this name", input, "Use this name", (name) => change(() => localStorage.setItem("reviewer", name))));
}
