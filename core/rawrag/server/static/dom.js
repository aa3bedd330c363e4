// Builds elements. Text only ever becomes a text node, so stored markup stays text.

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** h("a.row", { href }, "text"): a tag with its classes, optional attributes and listeners, and children. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  if (classes.length) element.classList.add(...classes);
  element.append(...present(children));
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...present(children));
}

const PATHS = {
  archive: "M3 4h18v4H3zM5 8v12h14V8M10 12h4",
  branch: "M7 3v18M7 14h4a6 6 0 0 0 6-6V4M14 7l3-3 3 3",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  edit: "M4 20l1-4L16 5a2.1 2.1 0 0 1 3 3L8 19zM14 7l3 3",
  erase: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13M10 11v5M14 11v5",
  eye: "M2 12s4-7 10-7 10 7 10 7-4 7-10 7S2 12 2 12zM12 9a3 3 0 1 0 0 6 3 3 0 0 0 0-6z",
  given: "M5 6h14M5 12h14M5 18h8",
  next: "M9 6l6 6-6 6",
  pin: "M9 4h6l-1 6 4 4H6l4-4zM12 14v7",
  restore: "M4 5v5h5M5 10a8 8 0 1 1-.5 5",
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM21 21l-5-5",
  theme: "M12 3a9 9 0 1 0 9 10A7 7 0 0 1 12 3z",
  tool: "M8 7l-5 5 5 5M16 7l5 5-5 5",
};

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", PATHS[name]);
  svg.append(path);
  return svg;
}
