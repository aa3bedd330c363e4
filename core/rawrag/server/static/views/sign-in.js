import { refresh } from "../address.js";
import { setToken } from "../api.js";
import { h } from "../dom.js";
import { problem } from "../parts.js";

export function signIn(error) {
  const field = h("input", { type: "password", required: true, autofocus: true, autocomplete: "off" });
  function onsubmit(event) {
    event.preventDefault();
    setToken(field.value.trim());
    refresh();
  }
  return h(
    "form.card.sign-in",
    { onsubmit },
    h("h1", "Open this memory"),
    h(
      "p.note",
      "Follow the link that ",
      h("code", "rawrag serve"),
      " printed, or enter the value of ",
      h("code", "RAWRAG_TOKEN"),
      ".",
    ),
    h("label.field", "Token", field),
    error.message && problem(error),
    h("button.primary", "Open"),
  );
}
