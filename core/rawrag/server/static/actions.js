// What changes the store, or takes something out of it.

import { address, refresh } from "./address.js";
import { call, look, post } from "./api.js";
import { dialog } from "./dialog.js";
import { h } from "./dom.js";
import { counted, day, number, speaker } from "./format.js";
import { live, toast, words } from "./parts.js";

const selecting = (message) => ({ user_id: message.user_id, message_ids: [message.id] });

function done(text) {
  toast(text);
  refresh();
}

function choice(name, options, chosen, onchange) {
  const option = ([value, label, detail]) =>
    h(
      "label",
      h("input", { type: "radio", name, value, checked: value === chosen }),
      h("span", label, h("small", detail)),
    );
  return h(
    "fieldset.choice",
    { "aria-label": name, onchange: ({ target }) => onchange(target.value) },
    options.map(option),
  );
}

/** It always starts from the stored text, so that neither a mask nor a shortened copy can be saved. */
export async function edit(message) {
  const named = { user_id: message.user_id, message_id: message.id };
  const { text } = await look("message", { ...named, reveal: true });
  const onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && field.form.requestSubmit();
  const field = h(
    "textarea",
    { "aria-label": "Text", rows: 8, required: true, autofocus: true, spellcheck: "false", dir: "auto", onkeydown },
    text,
  );
  const opened = field.value; // a browser has changed its line ends
  dialog({
    title: "Edit this message",
    body: [field, h("p.note", "The old text is erased for good. A reply that repeats it stays as it is.")],
    confirm: "Save",
    async act() {
      if (field.value === opened) return;
      await call("edit", {
        ...named,
        content: text.includes("\r\n") ? field.value.replaceAll("\n", "\r\n") : field.value,
      });
      done("Saved, and the old text is erased.");
    },
  });
}

export function pin(message) {
  let level = message.pin ?? "always";
  const options = [
    ["always", "In every context", "The model gets it whatever is asked."],
    ["kept", "Never archived", "Consolidation leaves it alone. It is recalled when it fits."],
    ["none", "Not pinned", "Like any other message."],
  ];
  dialog({
    title: "Pin this message",
    body: choice("Pin", options, level, (value) => (level = value)),
    confirm: "Save",
    async act() {
      await (level === "none"
        ? call("unpin", selecting(message))
        : call("pin", { ...selecting(message), always: level === "always" }));
      done(level === "none" ? "Unpinned." : "Pinned.");
    },
  });
}

export async function restore(message) {
  done(`Restored ${counted(await call("restore", selecting(message)), "message")} from the archive.`);
}

/** `extent` is "exchange", "session" or "user", and `id` names a message of the exchange, or the session. */
export async function forget(user_id, extent, id = "") {
  let preview;
  const going = live(h("div.going"), async (signal) => {
    preview = null;
    preview = await look("erasure", { user_id, extent, id }, signal);
    return listed(preview);
  });
  await going.now();
  const extents = [
    ["exchange", "The whole exchange", "A question and all its replies, which often repeat it."],
    ["message", "Only this message", "The rest of the exchange stays."],
  ];
  const typed = extent === "user" && h("input", { required: true, autocomplete: "off", autofocus: true });
  dialog({
    title: { exchange: "Forget this?", session: "Forget this session?", user: "Forget this user?" }[extent],
    body: [
      extent === "exchange" && choice("Extent", extents, extent, (value) => ((extent = value), going.now())),
      going.element,
      typed && h("label.field", h("span", "To confirm, type ", h("code", user_id)), typed),
    ],
    confirm: "Erase for good",
    danger: true,
    async act() {
      if (!preview) throw new Error("Nothing was erased, since what would go hasn't been shown.");
      if (typed && typed.value.replace(/\s/g, "") !== user_id.replace(/\s/g, ""))
        throw new Error("That is not this user's id.");
      const erased = `Erased ${counted((await call("forget", preview.arguments)) + preview.derived, "message")}.`;
      if (extent === "exchange" || extent === "message") return done(erased);
      toast(erased);
      location.hash = extent === "user" ? address("") : address("user", { user: user_id });
    },
  });
}

function listed({ count, derived, messages }) {
  const row = (each) =>
    h("li", h("span.about", h("bdi", speaker(each)), h("bdi", day(each.created_at))), h("span.said", words(each.text)));
  return [
    h(
      "p",
      h("strong", counted(count, "message")),
      " will be erased. This can't be undone.",
      derived > 0 && ` That includes ${number(derived)} that repeat or summarise the rest.`,
    ),
    h(
      "ul",
      { tabindex: 0 },
      messages.map(row),
      count > messages.length && h("li.note", `and ${number(count - messages.length)} more`),
    ),
  ];
}

export async function download(user_id) {
  const href = URL.createObjectURL(await (await post("v1/export", { user_id })).blob());
  h("a", { href, download: `rawrag-${user_id}.jsonl` }).click();
  URL.revokeObjectURL(href);
  toast("The export is word for word: secrets in it are not masked.");
}
