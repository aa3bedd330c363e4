import { fill, h } from "./dom.js";
import { problem } from "./parts.js";

/** A modal dialog, which stays open with the error if `act` fails. Without `act`, it can only be closed. */
export function dialog({ title, body, confirm, act, danger = false, wide = false }) {
  const trouble = h("div");
  const submit = act && h(danger ? "button.primary.danger" : "button.primary", confirm);
  const cancel = h(
    "button",
    { type: "button", onclick: () => element.close(), autofocus: danger || !act },
    act ? "Cancel" : "Close",
  );

  async function onsubmit(event) {
    event.preventDefault();
    if (submit.disabled) return;
    submit.disabled = true;
    await act().then(
      () => element.close(),
      (error) => fill(trouble, problem(error)),
    );
    submit.disabled = false;
  }

  const element = h(
    wide ? "dialog.wide" : "dialog",
    { "aria-label": title, onclose: () => element.remove() },
    h("form", { onsubmit }, h("h2", title), h("div.dialog-body", body, trouble), h("footer", cancel, submit)),
  );
  document.body.append(element);
  element.showModal();
  return element;
}
