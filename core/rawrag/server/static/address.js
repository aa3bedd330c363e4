// Each view's address. It is all in the fragment, so no id or query reaches a log.

export function address(view, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value != null);
  return `#/${view}${given.length ? "?" : ""}${new URLSearchParams(given)}`;
}

export function current() {
  const [view, ...rest] = location.hash.replace(/^#\/?/, "").split("?");
  return { view, parameters: Object.fromEntries(new URLSearchParams(rest.join("?"))) };
}

/** Keeps a view's controls in its address, without a step in the browser's history. */
export function remember(changes) {
  const { view, parameters } = current();
  history.replaceState(history.state, "", address(view, { ...parameters, ...changes }));
}

/** Where something was said, with those words marked. */
export const whereSaid = ({ user_id, session_id, id, span }) =>
  address("session", { user: user_id, session: session_id ?? "", at: id, span: span?.join("-") });

/** Draws the view again, as after a change. */
export const refresh = () => dispatchEvent(new Event("refresh"));
