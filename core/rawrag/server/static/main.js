// Draws the view that the address names.

import { address, current } from "./address.js";
import { Unauthorized, connect, server, setToken } from "./api.js";
import { fill, h, icon } from "./dom.js";
import { sessionName } from "./format.js";
import { badge, empty, iconButton } from "./parts.js";
import { query } from "./views/query.js";
import { session } from "./views/session.js";
import { signIn } from "./views/sign-in.js";
import { user } from "./views/user.js";
import { users } from "./views/users.js";

const VIEWS = new Map(Object.entries({ user, session, query }));
const main = document.querySelector("main");
const root = document.documentElement;
let latest = 0;

async function draw({ inPlace = false } = {}) {
  const drawing = ++latest;
  if (location.hash.startsWith("#token=")) {
    setToken(new URLSearchParams(location.hash.slice(1)).get("token"));
    history.replaceState(null, "", address(""));
  }
  const { view, parameters } = current();
  const focused = document.activeElement.closest("[data-id]")?.dataset.id;
  main.setAttribute("aria-busy", "true");
  const content = await connect()
    .then(() => (VIEWS.get(view) ?? users)(parameters))
    .catch((error) => (error instanceof Unauthorized ? signIn(error) : empty("This can't be shown", error.message)));
  if (drawing !== latest) return;
  fill(main, content);
  main.removeAttribute("aria-busy");
  drawBar(view, parameters);
  if (inPlace) {
    const same = [...main.querySelectorAll("[data-id]")].find((each) => each.dataset.id === focused);
    return (same ?? main.querySelector("[autofocus]"))?.focus({ preventScroll: true });
  }
  const target = main.querySelector(".target");
  (target ?? main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
  if (target && !history.state) (target.querySelector("mark") ?? target).scrollIntoView({ block: "center" });
  else scrollTo(0, history.state?.top ?? 0);
}

function drawBar(view, parameters) {
  const steps = [["Users", address("")]];
  if (VIEWS.has(view)) steps.push([parameters.user, address("user", { user: parameters.user })]);
  if (view === "session") steps.push([sessionName(parameters.session), location.hash]);
  fill(
    document.querySelector("#trail"),
    steps.map(([name, href]) => [icon("next"), h("a", { href }, h("bdi", name))]),
  );
  fill(
    document.querySelector("#status"),
    server.read_only && badge("Read-only", "eye"),
    server.store &&
      h("span.store", { title: `${server.store}\nrawrag ${server.version}` }, server.store.split("/").pop()),
    iconButton("Switch between light and dark", "theme", switchTheme),
  );
  document.title = view === "session" ? "Session · rawrag" : "rawrag"; // a browser's history keeps titles
}

function switchTheme() {
  const isDark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = localStorage["rawrag-theme"] = isDark ? "light" : "dark";
}

/** "/" goes to the search box, and "j" and "k" to the next and previous row or message. */
function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("dialog")) return;
  const isTyping = event.target.matches("input, textarea");
  const items = [...main.querySelectorAll("[data-item]")];
  const at = items.indexOf(event.target.closest("[data-item]"));
  const next = isTyping
    ? event.key === "ArrowDown" && event.target.type === "search" && items[0]
    : { "/": main.querySelector("[type=search]"), j: items[at + 1], k: items[at - 1] }[event.key];
  if (!next) return;
  event.preventDefault();
  next.focus();
}

root.dataset.theme = localStorage["rawrag-theme"] ?? "";
history.scrollRestoration = "manual"; // the browser would do it before the view is there
addEventListener(
  "click",
  (event) => event.target.closest("a[href^='#']") && history.replaceState({ top: scrollY }, ""),
);
addEventListener("hashchange", () => {
  document.querySelector("dialog")?.close();
  draw();
});
addEventListener("refresh", () => draw({ inPlace: true }));
addEventListener("keydown", onKey);
draw();
