import { forget } from "../actions.js";
import { address } from "../address.js";
import { look, server } from "../api.js";
import { h } from "../dom.js";
import { counted, longDay, sessionName } from "../format.js";
import { button, empty, pager } from "../parts.js";
import { message } from "./message.js";

export async function session({ user, session = "", start = 0, at, span }) {
  const page = await look("session", { user_id: user, session_id: session, start: Number(start) || 0, around: at });
  if (!page.total)
    return empty(
      "This session has no messages",
      h("a", { href: address("user", { user }) }, "See the user's other sessions"),
    );

  const target = page.messages.find((each) => each.id === at);
  if (target && /^\d+-\d+$/.test(span)) {
    Object.assign(target, await look("message", { user_id: user, message_id: at, span: span.split("-").map(Number) }));
  }
  const go = (to) => (location.hash = address("session", { user, session, start: to || null }));
  const pages = () => pager(page.start, page.messages.length, page.total, server.page, go);
  const days = page.messages.map((each) => longDay(each.created_at));
  return h(
    "div.column",
    h(
      "header.heading",
      h("div", h("h1", h("bdi", sessionName(session))), h("p.note", counted(page.total, "message"))),
      !server.read_only &&
        h(
          "div.buttons",
          button("Forget session", "erase", () => forget(user, "session", session), ".danger"),
        ),
    ),
    pages(),
    h(
      "div.chat",
      page.messages.map((each, i) => [days[i] !== days[i - 1] && h("h2.day", days[i]), message(each, each === target)]),
    ),
    pages(),
  );
}
