// Tries a query. It counts as no use, so it sways no ranking or consolidation.

import { remember } from "../address.js";
import { call, server } from "../api.js";
import { h } from "../dom.js";
import { clock, counted, day, number } from "../format.js";
import { block, button, empty, live, quote, score, searchBox } from "../parts.js";
import { heading } from "./heading.js";
import { signals } from "./signals.js";

const USUAL_BUDGET = 2000;
const BUDGETS = [50, 100, 150, 200, 250, 350, 500, 750, 1000, 1500, 2000, 3000, 4000, 6000, 8000, 12000, 16000];
const FLOORS = [0, 0.0001, 0.0003, 0.001, 0.003, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9];
const EXPLAINED = 3; // hits whose signals are open at first
const RUNNERS_UP = 5;

export async function query({ user, q = "", budget = server.max_tokens ?? USUAL_BUDGET, floor, archived, asOf }) {
  const asked = { q, budget: Number(budget), floor: floor ? Number(floor) : null, archived, asOf };
  const results = live(h("div"), (signal) => recalled(user, asked, signal));
  function change(changes) {
    Object.assign(asked, changes);
    remember(changes);
    results.soon();
  }

  /** It moves between `stops`, and the value that the address gave. null, for the default, comes first. */
  function slider(name, label, stops, describe) {
    stops = [...new Set([...stops, asked[name]])].sort((a, b) => (a ?? -1) - (b ?? -1));
    const shown = h("span");
    const oninput = () => (change({ [name]: stops[input.value] }), show());
    const input = h("input", {
      type: "range",
      "aria-label": label,
      max: stops.length - 1,
      value: stops.indexOf(asked[name]),
      oninput,
    });
    const show = () => (input.ariaValueText = shown.textContent = describe(asked[name]));
    show();
    return h("label.slider", h("span", label, shown), input);
  }

  const box = searchBox("Ask as this user would", q, ({ target }) => change({ q: target.value }));
  box.control.autofocus = true;
  const onchange = ({ target }) => change({ archived: target.checked ? 1 : null });
  const fromNow = () => (change({ asOf: null }), moment.remove(), box.control.focus());
  const moment =
    asOf &&
    h(
      "p.filter",
      `From what was said before ${day(asOf)}, ${clock(asOf)}`,
      button("Ask as of now", null, fromNow, ".quiet"),
    );
  await results.now();
  return [
    heading(user, "query"),
    h(
      "div.card.asking",
      box,
      slider("budget", "Budget", BUDGETS, (value) => `${number(value)} tokens`),
      slider("floor", "Floor", [null, ...FLOORS], (value) =>
        value === null ? "the default" : value ? `a score of ${value}` : "none: fill the budget",
      ),
      h(
        "label.check",
        h("input", { type: "checkbox", checked: Boolean(archived), onchange }),
        "Search the archive too",
      ),
    ),
    moment,
    results.element,
  ];
}

async function recalled(user, { q, budget, floor, archived, asOf }, signal) {
  if (!q.trim())
    return empty(
      "See what a model would get",
      "Type a question or a task. Nothing is stored, and it counts as no use.",
    );
  const body = {
    user_id: user,
    query: q,
    now: asOf,
    before: asOf,
    include_archived: Boolean(archived),
    explain: true,
    record_use: false,
  };
  const [context, wider] = await Promise.all([
    call("recall", { ...body, max_tokens: budget, min_score: floor }, signal),
    call("recall", { ...body, max_tokens: budget + USUAL_BUDGET, min_score: 0 }, signal),
  ]);
  const missed = wider.hits.filter((hit) => !context.hits.some((other) => overlap(hit, other))).slice(0, RUNNERS_UP);
  const largest = Math.max(...[...context.hits, ...missed].flatMap((hit) => Object.values(hit.signals).map(Math.abs)));
  const card = (hit, open) =>
    h(
      "li.card.hit",
      { tabindex: -1, "data-item": true },
      quote(hitAsSaid(hit), user, score(hit.score)),
      signals(hit.signals, largest, open),
    );
  return h(
    "div.two-columns.even",
    h(
      "section.stack",
      h(
        "header.section",
        h("h2", { role: "status" }, counted(context.hits.length, "hit")),
        h("span.note", "Best first"),
      ),
      context.hits.length
        ? h(
            "ol.hits",
            context.hits.map((hit, at) => card(hit, at < EXPLAINED)),
          )
        : empty("Nothing is likely enough, or fits the budget"),
      missed.length > 0 && [
        h("header.section", h("h2", "Left out"), h("span.note", "Under the floor, or past the budget")),
        h(
          "ol.hits.missed",
          missed.map((hit) => card(hit, false)),
        ),
      ],
    ),
    h(
      "section.stack.exact",
      h(
        "header.section",
        h("h2", "What the model gets"),
        h(
          "span.note.usage",
          { "--used": context.tokens / budget },
          `${number(context.tokens)} of ${number(budget)} tokens`,
        ),
      ),
      context.text ? block(context.text) : empty("Nothing", "The prompt would be left as it is."),
    ),
  );
}

const hitAsSaid = (hit) => ({ ...hit, id: hit.message_ids[0], span: hit.spans[0] });

const overlap = (hit, other) =>
  hit.message_ids.some((id, at) => {
    const span = other.spans[other.message_ids.indexOf(id)];
    return span && span[0] < hit.spans[at][1] && hit.spans[at][0] < span[1];
  });
