// Making elements and wording numbers. Strings only ever become text nodes, never markup.

export const byId = (id) => document.getElementById(id);

export function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function filled(element, attributes, children) {
  element.append(...children);
  return setAttributes(element, attributes);
}

export function html(tag, attributes, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// Leaves an unchanged part alone, so that a live update takes away neither focus nor a selection.
export function update(parent, ...children) {
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
  children.forEach((child, place) => {
    const old = parent.childNodes[place];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
}

// Steps of the golden angle keep nearby ids far apart in hue.
export function tinted(element, partition) {
  element.style.setProperty("--hue", Math.round(185 + partition * 137.5) % 360);
  return element;
}

const formatter = (options) => new Intl.NumberFormat("en", options).format;
export const whole = formatter({ maximumFractionDigits: 0 });
export const percent = formatter({ style: "percent", maximumFractionDigits: 1 });
export const score = formatter({ minimumSignificantDigits: 2, maximumSignificantDigits: 2 });
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

export function bytes(count) {
  return count < 1e9 ? `${whole(count / 1e6)} MB` : `${(count / 1e9).toFixed(2)} GB`;
}
