import { edit, forget, pin, restore } from "../actions.js";
import { address, whereSaid } from "../address.js";
import { look, server } from "../api.js";
import { dialog } from "../dialog.js";
import { fill, h, icon } from "../dom.js";
import { clock, counted, speaker } from "../format.js";
import { attempt, badge, button, iconButton, words } from "../parts.js";
import { given } from "./given.js";

const ARCHIVED = {
  repeat: "Archived as a repeat",
  summarised: "Archived in a summary",
  superseded: "Archived as superseded",
  retired: "Archived with its agent",
  stale: "Archived as stale",
};

export function message(said, isTarget) {
  const classes = [said.kind, isTarget && "target", (said.abandoned || said.archived) && "aside"].filter(Boolean);
  const time = h(
    "button.time",
    { type: "button", title: "Id, date and metadata", onclick: attempt(() => details(said)) },
    clock(said.created_at),
  );
  return h(
    `article.message.${classes.join(".")}`,
    { tabindex: -1, "data-item": true, "data-id": said.id },
    h("header", said.kind === "tool" && icon("tool"), h("bdi.who", speaker(said)), time, badges(said), tools(said)),
    bubble(said),
    said.given.map((turn) => given(said, turn)),
  );
}

function badges({ agent_id, pin, abandoned, edited, archived }) {
  const mark = archived && badge(ARCHIVED[archived.why], "archive");
  return [
    agent_id && badge(`Agent ${agent_id}`),
    pin && badge(pin === "always" ? "Pinned in every context" : "Pinned", "pin", ".accent"),
    abandoned && badge("Abandoned branch", "branch"),
    edited && badge("Edited", "edit"),
    archived?.kept
      ? h("a", { href: whereSaid({ ...archived.kept, span: null }), title: "See what took its place" }, mark)
      : mark,
  ];
}

function tools(said) {
  const asQuery = () => (location.hash = address("query", { user: said.user_id, q: said.text, asOf: said.created_at }));
  return h(
    "span.tools",
    said.kind === "user" && iconButton("Try as a query", "search", asQuery),
    !server.read_only && [
      said.archived && iconButton("Restore", "restore", () => restore(said)),
      iconButton(said.secrets ? "Reveal and edit" : "Edit", "edit", () => edit(said)),
      iconButton("Pin", "pin", () => pin(said)),
      iconButton("Forget", "erase", () => forget(said.user_id, "exchange", said.id)),
    ],
  );
}

function bubble(said) {
  const element = h("div.bubble");
  async function load(reveal) {
    show(await look("message", { user_id: said.user_id, message_id: said.id, reveal }), reveal);
    (element.querySelector("button") ?? element.closest("article")).focus({ preventScroll: true });
  }
  function show({ text, parts, span, length }, revealed) {
    const content = parts ? [words(parts[0]), h("mark", words(parts[1])), words(parts[2])] : words(text);
    fill(
      element,
      length ? h("p.said", { dir: "auto" }, content) : h("p.note", "No text"),
      length > span[1] &&
        button(`Show ${counted(length - span[1], "more character")}`, null, () => load(false), ".quiet"),
      said.secrets > 0 &&
        button(
          `${revealed ? "Mask" : "Reveal"} ${counted(said.secrets, "secret")}`,
          "eye",
          () => load(!revealed),
          ".quiet",
        ),
    );
  }
  show(said, false);
  return element;
}

function details({ id, created_at, role, agent_id, metadata }) {
  const rows = Object.entries({ Id: id, Date: created_at, Role: role, Agent: agent_id, Metadata: metadata });
  dialog({
    title: "This message",
    body: h(
      "dl.details",
      rows.map(([name, value]) => value && [h("dt", name), h("dd", value)]),
    ),
  });
}
