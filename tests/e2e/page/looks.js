// Gives what is wrong with the looks of any view, as a list of sentences.
(() => {
  const faults = [];
  const { scrollWidth, clientWidth } = document.documentElement;
  if (scrollWidth > clientWidth) faults.push("the page scrolls sideways");

  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const { data, parentElement } = walker.currentNode;
    // Records are shown as they came, and pictures scroll within their frames.
    if (parentElement.closest("pre, option, noscript, .scrolls") || !parentElement.checkVisibility()) continue;
    if (data.includes("`")) faults.push(`a raw backtick: ${data}`);
    if (/\d\dT\d\d:.*Z/.test(data)) faults.push(`a time in another zone: ${data}`);
    if (/\d(ms|m|s)\d+(ms|us)|\d{20}|NaN|undefined|\[object/.test(data)) faults.push(`a raw value: ${data}`);
    for (const word of data.matchAll(/\w{2,20}/g)) {
      const range = new Range();
      range.setStart(walker.currentNode, word.index);
      range.setEnd(walker.currentNode, word.index + word[0].length);
      const boxes = [...range.getClientRects()];
      const isInLongName = data.split(" ").some((part) => part.length > 30 && part.includes(word[0]));
      if (boxes.some((box) => box.top >= boxes[0].bottom - 4) && !isInLongName) faults.push(`a broken word: ${word[0]}`);
      if (boxes.some((box) => box.right > clientWidth)) faults.push(`cut off: ${word[0]}`);
    }
  }

  const isLight = (colour) => /^rgb\((2\d\d, ){2}2\d\d\)$/.test(colour);
  if (matchMedia("(prefers-color-scheme: dark)").matches) {
    for (const element of document.querySelectorAll("body, body *")) {
      const { backgroundColor, filter } = getComputedStyle(element);
      const isSlab = isLight(backgroundColor) || (element.matches("img") && filter === "none");
      if (isSlab) faults.push(`a white slab: ${element.localName}`);
    }
  }
  const loaded = performance.getEntriesByType("resource").map((resource) => resource.name);
  return [...faults, ...loaded.filter((url) => !url.startsWith(origin)).map((url) => `loaded from elsewhere: ${url}`)];
})();
