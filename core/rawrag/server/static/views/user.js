import { address, remember } from "../address.js";
import { look, server } from "../api.js";
import { h } from "../dom.js";
import { counted, day, month, number, sessionName, shortDay } from "../format.js";
import { button, empty, live, pager, quote, searchBox, words } from "../parts.js";
import { activity } from "./activity.js";
import { heading } from "./heading.js";

const PROFILE = [
  ["instruction", "Standing instructions"],
  ["pin", "Pinned"],
  [null, "Lasting facts"],
];

export async function user({ user, search = "", until, start = 0 }) {
  const filters = { search, until, start: Number(start) || 0 };
  const sessions = live(h("div"), (signal) => timeline(user, filters, change, signal));
  function change(changes, when = "now") {
    Object.assign(filters, { start: 0 }, changes);
    remember({ search: filters.search || null, until: filters.until, start: filters.start || null });
    return sessions[when]();
  }

  const [stats] = await Promise.all([look("user", { user_id: user }), sessions.now()]);
  if (!stats.messages) return empty("Nothing is stored for this user", h("a", { href: address("") }, "See all users"));
  const facts = live(h("div", h("p.note", "Reading…")), () => profile(user));
  facts.now(); // not awaited: the first call for a user loads their whole index
  const box = searchBox("Find a session by its id", search, ({ target }) => change({ search: target.value }, "soon"));
  return [
    heading(user, "user"),
    h(
      "div.two-columns",
      h(
        "div.stack",
        h(
          "section.card.summary",
          { "aria-label": "Activity" },
          figures(stats),
          activity(stats.days, (until) => change({ until })),
        ),
        h("section.stack.sessions", h("header.section", h("h2", "Sessions"), box), sessions.element),
      ),
      h("aside.card.profile", h("h2", "Profile"), facts.element),
    ),
  ];
}

function figures(stats) {
  const labels = {
    messages: "Messages",
    sessions: "Sessions",
    pinned: "Pinned",
    archived: "Archived",
    erased: "Erased",
  };
  if (stats.waiting) labels.waiting = "Passages to embed";
  return h(
    "dl.figures",
    Object.entries(labels).map(([name, label]) => h("div", h("dt", label), h("dd", number(stats[name])))),
  );
}

async function profile(user) {
  const excerpts = await look("profile", { user_id: user });
  if (!excerpts.length)
    return empty("Nothing lasting yet", "Standing instructions, pins and lasting facts are shown here.");
  const group = ([always, title]) => {
    const chosen = excerpts.filter((each) => each.always === always);
    return chosen.length > 0 && [h("h3", title), chosen.map((each) => quote(each, user))];
  };
  return h("div.quotes", PROFILE.map(group));
}

async function timeline(user, { search, until, start }, change, signal) {
  const before = until ? `${until}T23:59:59.999999` : undefined;
  const { total, sessions } = await look("sessions", { user_id: user, search, before, start }, signal);
  const row = (each) =>
    h(
      "a.session-row",
      { href: address("session", { user, session: each.session_id }), "data-item": true },
      h("time", shortDay(each.last)),
      h(
        "span.quoted",
        h("bdi.name", sessionName(each.session_id)),
        h("span.opening", { dir: "auto" }, words(each.opening)),
      ),
      h("span.count", counted(each.messages, "message")),
    );
  const go = (start) => change({ start }).then(() => document.querySelector(".session-row")?.focus());
  return [
    until &&
      h(
        "p.filter",
        `Begun by ${day(until)}`,
        button("Show all", null, () => change({ until: null }), ".quiet"),
      ),
    !total && empty("No session matches"),
    [...Map.groupBy(sessions, (each) => month(each.last))].map(([name, rows]) =>
      h("div.month", h("h3", name), rows.map(row)),
    ),
    pager(start, sessions.length, total, server.page, go),
  ];
}
