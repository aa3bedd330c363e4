import { h } from "../dom.js";
import { counted, day } from "../format.js";

const DAY = 86_400_000;
const [FEWEST_BARS, MOST_BARS] = [30, 60];

const iso = (time) => new Date(time).toISOString().slice(0, 10);

/** Messages over time. `days` are pairs of a date and a count. Choosing a bar calls `choose` with its last day. */
export function activity(days, choose) {
  const last = Date.parse(days.at(-1)[0]);
  const span = Math.max((last - Date.parse(days[0][0])) / DAY + 1, FEWEST_BARS);
  const step = Math.ceil(span / MOST_BARS) * DAY;
  const counts = Array(Math.ceil((span * DAY) / step)).fill(0); // newest first
  for (const [date, count] of days) counts[Math.floor((last - Date.parse(date)) / step)] += count;
  const most = Math.max(...counts);
  const ends = (at) => [iso(last - (at + 1) * step + DAY), iso(last - at * step)];

  const bars = counts.map((count, at) => {
    const label = `${[...new Set(ends(at))].map(day).join(" to ")}: ${counted(count, "message")}`;
    const onclick = () => choose(ends(at)[1]);
    return h("button", {
      type: "button",
      title: label,
      "aria-label": label,
      disabled: !count,
      tabindex: at ? -1 : 0,
      "--height": count / most,
      onclick,
    });
  });
  function onkeydown({ key, target }) {
    const used = bars.filter((bar) => !bar.disabled);
    used[used.indexOf(target) + { ArrowLeft: 1, ArrowRight: -1 }[key]]?.focus();
  }
  return h(
    "figure.activity",
    h("div.bars", { role: "toolbar", "aria-label": "Messages over time", onkeydown }, bars.toReversed()),
    h("figcaption", h("span", day(ends(counts.length - 1)[0])), h("span", day(iso(last)))),
  );
}
