// Runs axe, which is in the page already. `readable` holds the looks of text whose contrast was measured and passed.
// JSON goes in and out as text, which Playwright passes on much faster than objects.
async asked => {
  const {options, readable} = JSON.parse(asked);
  const passed = new Set(readable);

  // Measuring contrast is most of axe's work, so it is done once for text of one kind on one ground.
  const lookOf = element => {
    const {color, fontSize, fontWeight, textShadow} = getComputedStyle(element);
    const look = [element.tagName, element.getAttribute("class"), color, fontSize, fontWeight, textShadow];
    for (let layer = element; layer; layer = layer.parentElement) {
      const {backgroundColor, backgroundImage, opacity, position} = getComputedStyle(layer);
      const paint = [backgroundColor, backgroundImage, opacity, position].join();
      if (paint !== "rgba(0, 0, 0, 0),none,1,static") look.push(layer.getAttribute("class"), paint);
    }
    return look.join();
  };
  const rule = axe._audit.rules.find(rule => rule.id === "color-contrast");
  const check = axe._audit.checks["color-contrast"];
  const {matches} = rule, {evaluate} = check;
  rule.matches = (element, ...rest) => !passed.has(lookOf(element)) && matches(element, ...rest);
  check.evaluate = function (element, ...rest) {
    const look = lookOf(element);
    const result = passed.has(look) || evaluate.call(this, element, ...rest);
    // axe lets a hidden field pass unmeasured.
    if (result === true && axe.commons.dom.isVisibleOnScreen(element)) passed.add(look);
    return result;
  };

  // A rule has one impact, and the lesser ones fail no test. Preloading would fetch the stylesheets a second time.
  const lesser = axe._audit.rules.filter(rule => ["minor", "moderate"].includes(rule.impact));
  const rules = Object.fromEntries(lesser.map(rule => [rule.id, {enabled: false}]));
  try {
    const {violations} = await axe.run({resultTypes: ["violations"], preload: false, rules, ...options});
    return JSON.stringify({violations, readable: [...passed]});
  } finally {
    rule.matches = matches;
    check.evaluate = evaluate;
  }
}
