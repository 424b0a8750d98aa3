// Brings an element up to date in place, so that scroll, focus, selection, typed text and open rows all survive.

function morph(current, wanted) {
  if (current.nodeType !== Node.ELEMENT_NODE) {
    if (current.nodeValue !== wanted.nodeValue) current.nodeValue = wanted.nodeValue;
  } else if (!current.hasAttribute("data-keep")) {
    copyAttributes(current, wanted);
    morphChildren(current, wanted);
  }
}

function copyAttributes(current, wanted) {
  const theReaders = (name) => name === "open" || name === "data-copied";
  for (const name of current.getAttributeNames()) {
    if (!wanted.hasAttribute(name) && !theReaders(name)) current.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (current.getAttribute(name) !== value && !theReaders(name)) current.setAttribute(name, value);
  }
}

// Children are paired by id, and otherwise in order among those of their kind.
function morphChildren(current, wanted) {
  const unpaired = new Map();
  for (const child of current.childNodes) {
    const kind = kindOf(child);
    if (!unpaired.has(kind)) unpaired.set(kind, []);
    unpaired.get(kind).push(child);
  }
  const pairs = [...wanted.childNodes].map((child) => [unpaired.get(kindOf(child))?.shift(), child]);
  for (const leftOver of [...unpaired.values()].flat()) leftOver.remove();

  let place = current.firstChild;
  for (const [existing, child] of pairs) {
    // An element that is moved forgets how it was scrolled, so the text between elements moves instead.
    while (existing?.nodeType === Node.ELEMENT_NODE && place.nodeType !== Node.ELEMENT_NODE) {
      const text = place;
      place = place.nextSibling;
      current.append(text);
    }
    if (existing && existing === place) place = place.nextSibling;
    else current.insertBefore(existing ?? child, place);
    if (existing) morph(existing, child);
  }
}

function kindOf(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return node.nodeName;
  const id = node.getAttribute("id");
  return id ? `${node.nodeName}#${id}` : `${node.nodeName}.${node.classList[0] ?? ""}`;
}

htmx.defineExtension("morph", {
  isInlineSwap: (style) => style === "morph",
  handleSwap(style, target, fragment) {
    if (style !== "morph") return false;
    const focused = document.activeElement;
    morph(target, fragment.firstElementChild);
    if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
    return [target];
  },
});
