// What a reader would see wrong with a drawn page, as a list of sentences.
() => {
  const found = [];
  const SLACK = 2.5; // a text's box is a little larger than its ink
  const meet = (a, b) =>
    Math.min(a.right, b.right) - Math.max(a.left, b.left) > SLACK / 2 &&
    Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > SLACK;
  const isSlanted = (text) => /rotate\((?!-?(90|0)[,)])/.test(text.getAttribute("transform") ?? "");
  const LABELS = "[class$=tick] text, [class$=title], .legendtext, .annotation-text, .heatmap-label text";

  for (const chart of document.querySelectorAll(".chart")) {
    const note = (what) => found.push(`${chart.dataset.name}: ${what}`);
    const frame = chart.querySelector(".main-svg").getBoundingClientRect();
    const labels = [...chart.querySelectorAll(`text:is(${LABELS})`)]
      .filter((text) => text.textContent.trim() && !isSlanted(text))
      .map((text) => ({ text: text.textContent, box: text.getBoundingClientRect() }))
      .filter(({ box }) => box.width);
    labels.forEach(({ text, box }, place) => {
      const beyond = Math.max(frame.left - box.left, box.right - frame.right, frame.top - box.top, box.bottom - frame.bottom);
      if (beyond > SLACK) note(`"${text}" is cut off`);
      for (const other of labels.slice(0, place)) if (meet(box, other.box)) note(`"${text}" overprints "${other.text}"`);
    });
    const legend = chart.querySelector(".legend .bg")?.getBoundingClientRect();
    const plots = [...chart.querySelectorAll(".nsewdrag")].map((each) => each.getBoundingClientRect());
    if (legend && plots.some((plot) => meet(legend, plot))) note("the legend lies on the data");
    if (plots.some((plot) => plot.height < 24 || plot.width < 50)) note("no room is left for the data");
  }
  for (const cell of document.querySelectorAll("td, th")) {
    const range = document.createRange();
    range.selectNodeContents(cell);
    const { width, height } = range.getBoundingClientRect();
    if (cell.scrollWidth > cell.clientWidth + 1) found.push(`"${cell.innerText}" spills from its cell`);
    if (height > 45 && width < 30 && /\p{sc=Han}/u.test(cell.innerText)) found.push(`"${cell.innerText}" is stacked`);
  }
  const isPrinting = document.body.classList.contains("printing");
  if (!isPrinting && document.documentElement.scrollWidth > innerWidth) found.push("the page is too wide");
  return found;
}
