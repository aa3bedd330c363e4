// What a turn was given, under its question.

import { look } from "../api.js";
import { dialog } from "../dialog.js";
import { h, icon } from "../dom.js";
import { counted } from "../format.js";
import { block, button, quote, score } from "../parts.js";

const STRUCK = "It was also given something that has since been erased or edited.";

function excerpts(list, reader) {
  const excerpt = (each) => {
    const lead = each.always
      ? h("span.score.always", { title: "Given whatever is asked" }, "always")
      : score(each.score);
    return each.id
      ? quote(each, reader, lead)
      : h("p.quote.note", lead, "Since erased or edited, or not this server's to show.");
  };
  return h("div.quotes", list.map(excerpt));
}

function summary({ count, earlier_turns, agent_id }) {
  const what = count
    ? counted(count, earlier_turns ? "new excerpt" : "excerpt")
    : earlier_turns
      ? "nothing new"
      : "no excerpts";
  return `${agent_id ? `Agent ${agent_id} was given` : "Given"} ${what}`;
}

export function given(question, turn) {
  const more = turn.count > turn.excerpts.length ? `See all ${turn.count}` : "See the block";
  return h(
    "section.given",
    h(
      "header",
      icon("given"),
      h("h3", summary(turn)),
      button(more, null, () => whole(question, turn.agent_id), ".quiet"),
    ),
    turn.count > 0 && excerpts(turn.excerpts, question.user_id),
    turn.struck && h("p.note", STRUCK),
  );
}

async function whole({ user_id, id }, agent_id) {
  const turn = (await look("turn", { user_id, message_id: id })).find((each) => each.agent_id === agent_id);
  const gone =
    turn.block === null ? "The block can no longer be written as it was." : "Nothing was added to this turn.";
  dialog({
    title: "What this turn was given",
    wide: true,
    body: h(
      "div.two-columns.even",
      h(
        "div.stack",
        h("h3", summary(turn)),
        excerpts(turn.excerpts, user_id),
        turn.struck && h("p.note", STRUCK),
        turn.held.length > 0 && [h("h3", "Still in the prompt from earlier turns"), excerpts(turn.held, user_id)],
      ),
      h("div.stack", h("h3", "As the model got it"), turn.block ? block(turn.block) : h("p.note", gone)),
    ),
  });
}
