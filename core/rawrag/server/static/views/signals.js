import { h, icon } from "../dom.js";

const SHOWN = 6;

/** Why a hit came: what each signal added or took away, on one scale for all hits. */
export function signals(values, largest, open) {
  const sorted = Object.entries(values)
    .filter(([, value]) => Math.abs(value) >= 0.005)
    .sort(([, a], [, b]) => Math.abs(b) - Math.abs(a));
  if (!sorted.length) return null;
  const rows = sorted.slice(0, SHOWN);
  const rest = sorted.slice(SHOWN);
  if (rest.length)
    rows.push(rest.length > 1 ? [`${rest.length} others`, rest.reduce((sum, [, value]) => sum + value, 0)] : rest[0]);
  const row = ([name, value]) => [
    h("dt", { title: name }, name.replaceAll("_", " ")),
    h(
      value < 0 ? "dd.against" : "dd",
      { "--size": Math.min(1, Math.abs(value) / largest) },
      `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(2)}`,
    ),
  ];
  return h("details.signals", { open }, h("summary", icon("next"), "Why"), h("dl", rows.map(row)));
}
