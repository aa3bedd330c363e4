import { address, remember } from "../address.js";
import { look, server } from "../api.js";
import { h } from "../dom.js";
import { counted, day } from "../format.js";
import { avatar, empty, live, pager, searchBox } from "../parts.js";

const row = ({ user_id, sessions, messages, last }) =>
  h(
    "a.user-row",
    { href: address("user", { user: user_id }), "data-item": true },
    avatar(user_id),
    h("bdi.name", user_id),
    [counted(sessions, "session"), counted(messages, "message"), day(last)].map((text) => h("span", text)),
  );

export async function users({ search = "", start = 0 }) {
  start = Number(start) || 0;
  const count = h("p.note", { role: "status" });
  const list = live(h("div"), async (signal) => {
    const { total, users } = await look("users", { search, start }, signal);
    count.textContent = search ? `${counted(total, "user")} found` : `${counted(total, "user")}, by latest activity`;
    if (!total && search) return empty("No user's id holds that");
    if (!total)
      return empty(
        "Nothing is stored yet",
        "Add messages through the API, or bring a history with ",
        h("code", "rawrag import"),
        ".",
      );
    const go = (to) => (location.hash = address("", { search: search || null, start: to || null }));
    return [h("div.card.rows", users.map(row)), pager(start, users.length, total, server.page, go)];
  });
  const box = searchBox("Find a user", search, ({ target }) => {
    [search, start] = [target.value, 0];
    remember({ search: search || null, start: null });
    list.soon();
  });
  box.control.autofocus = true;
  box.addEventListener("keydown", async ({ key }) => {
    if (key !== "Enter") return;
    await list.now();
    list.element.querySelector("a")?.click();
  });
  await list.now();
  return h("div.column", h("header.heading", h("div", h("h1", "Users"), count)), box, list.element);
}
