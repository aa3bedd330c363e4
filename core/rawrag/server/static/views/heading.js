import { download, forget } from "../actions.js";
import { address } from "../address.js";
import { server } from "../api.js";
import { h } from "../dom.js";
import { avatar, button } from "../parts.js";

/** The top of a user's pages. */
export function heading(user, chosen) {
  const tab = (view, label) =>
    h("a", { href: address(view, { user }), "aria-current": view === chosen && "page" }, label);
  return [
    h(
      "header.heading",
      avatar(user),
      h("h1", h("bdi", user)),
      h(
        "div.buttons",
        button("Export", "download", () => download(user)),
        !server.read_only && button("Forget user", "erase", () => forget(user, "user"), ".danger"),
      ),
    ),
    h("nav.tabs", { "aria-label": "This user" }, tab("user", "Overview"), tab("query", "Try a query")),
  ];
}
