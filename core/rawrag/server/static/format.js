export const number = (value) => value.toLocaleString("en");

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

// A date is shown as the speaker's clock read, which is also how an excerpt is dated.
const asWritten = (options) => {
  const format = new Intl.DateTimeFormat("en-GB", { ...options, timeZone: "UTC" });
  return (iso) => format.format(new Date(iso.slice(0, 10)));
};

export const day = asWritten({ day: "numeric", month: "short", year: "numeric" });
export const shortDay = asWritten({ day: "numeric", month: "short" });
export const longDay = asWritten({ weekday: "long", day: "numeric", month: "long", year: "numeric" });
export const month = asWritten({ month: "long", year: "numeric" });
export const clock = (iso) => iso.slice(11, 16);

export const sessionName = (id) => id || "No session";

export function speaker({ role, name }) {
  const label = role.replaceAll("_", " ");
  return name ? `${name} (${label})` : label;
}
