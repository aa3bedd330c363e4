// Small pieces that several views share.

import { whereSaid } from "./address.js";
import { server } from "./api.js";
import { fill, h, icon } from "./dom.js";
import { day, number, sessionName, speaker } from "./format.js";

const TYPING_MS = 120;
const TOAST_MS = 5000;
let toastTimer;

export function toast(text) {
  const element = document.querySelector("#toast");
  fill(element, h("p", text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(element), TOAST_MS);
}

/** A listener whose failure is told, and that a second click doesn't start again. */
export function attempt(action) {
  let busy = false;
  return async (event) => {
    if (busy) return;
    busy = true;
    await Promise.resolve(action(event)).catch((error) => toast(error.message));
    busy = false;
  };
}

export const button = (label, picture, action, classes = "") =>
  h(`button${classes}`, { type: "button", onclick: attempt(action) }, picture && icon(picture), label);

export const iconButton = (label, picture, action) =>
  h("button.icon", { type: "button", title: label, "aria-label": label, onclick: attempt(action) }, icon(picture));

export const badge = (label, picture, classes = "") => h(`span.badge${classes}`, picture && icon(picture), label);

export const empty = (title, ...more) => h("div.empty", h("strong", title), more.length > 0 && h("p", more));

export const problem = (error) => h("p.problem", { role: "alert" }, error.message);

export function avatar(id) {
  const hue = [...id].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 360, 7);
  return h("span.avatar", { "--hue": hue, "aria-hidden": "true" }, [...id.trim()][0]?.toUpperCase());
}

export const searchBox = (label, value, oninput) =>
  h(
    "label.search",
    icon("search"),
    h("input", { type: "search", "aria-label": label, placeholder: label, value, oninput, autocomplete: "off" }),
    h("kbd", { "aria-hidden": "true" }, "/"),
  );

/** Stored text, with each mask set apart. */
export const words = (text) => text.split(server.mask).map((part, at) => [at > 0 && h("span.mask", server.mask), part]);

const figure = (value) => (Math.abs(value) >= 0.01 ? value.toFixed(2) : value >= 0.001 ? value.toFixed(3) : "<0.001");

export const score = (value) =>
  h("span.score", { title: "How likely it is that this is needed", "--score": value }, figure(value));

/** A stretch of a message, linked to where it was said. `reader` is the user for whom it was recalled. */
export function quote(said, reader, lead) {
  const about = [speaker(said), day(said.created_at), sessionName(said.session_id)];
  if (said.user_id !== reader) about.push(`shared by ${said.user_id}`);
  return h(
    "a.quote",
    { href: whereSaid(said) },
    lead,
    h(
      "span.quoted",
      h("span.said", { dir: "auto" }, words(said.text.trim())),
      h(
        "span.about",
        about.map((each) => h("bdi", each)),
      ),
    ),
  );
}

export function block(text) {
  const copy = () => navigator.clipboard.writeText(text).then(() => toast("Copied."));
  return h(
    "div.block",
    h("pre", { tabindex: 0 }, text),
    navigator.clipboard && iconButton("Copy the block", "copy", copy),
  );
}

/** Keeps an element filled by `load`. Of several updates only the last shows, however the answers arrive. */
export function live(element, load) {
  let controller, timer;
  async function now() {
    clearTimeout(timer);
    controller?.abort();
    const { signal } = (controller = new AbortController());
    element.setAttribute("aria-busy", "true");
    const content = await load(signal).catch(problem);
    if (signal.aborted) return;
    fill(element, content);
    element.removeAttribute("aria-busy");
  }
  function soon() {
    clearTimeout(timer);
    timer = setTimeout(now, TYPING_MS);
  }
  return { element, now, soon };
}

export function pager(start, shown, total, size, go) {
  const step = (label, to, disabled) => h("button", { type: "button", disabled, onclick: () => go(to) }, label);
  return (
    shown < total &&
    h(
      "nav.pager",
      { "aria-label": "Pages" },
      h("span", `${number(start + 1)}–${number(start + shown)} of ${number(total)}`),
      step("Previous", Math.max(0, start - size), !start),
      step("Next", start + shown, start + shown >= total),
    )
  );
}
