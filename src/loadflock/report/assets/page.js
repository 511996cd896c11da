"use strict";
const sets = [...document.querySelectorAll("script.figures")].map((each) => JSON.parse(each.textContent));
const figures = Object.assign({}, ...sets.map((each) => each.figures));
const theme = sets[0]?.theme;
const config = { displayModeBar: false, showTips: false };

// A 3-D scatter as a flat figure, seen from `turn` and `tilt`. Plotly's own needs WebGL, which
// neither prints nor exports as vectors, and which many office desktops lack.
function projected({ data, layout }, { turn, tilt }) {
  const axes = [..."xyz"].map((name) => {
    const { range, title } = layout.scene[`${name}axis`];
    return { title, unit: (value) => (2 * (value - range[0])) / (range[1] - range[0]) - 1 };
  });
  const flat = (points) => ({
    x: points.map(([x, y]) => x * Math.cos(turn) - y * Math.sin(turn)),
    y: points.map(
      ([x, y, z]) => (x * Math.sin(turn) + y * Math.cos(turn)) * Math.sin(tilt) + z * Math.cos(tilt),
    ),
  });
  const gap = [NaN, NaN, NaN];
  const along = (axis, ...point) => point.map((_, i) => point[(i + 3 - axis) % 3]);
  const edges = [0, 1, 2].flatMap((axis) =>
    [[-1, -1], [-1, 1], [1, -1], [1, 1]].flatMap((at) => [along(axis, -1, ...at), along(axis, 1, ...at), gap]),
  );
  const quiet = { hoverinfo: "skip", showlegend: false };
  const cube = { ...flat(edges), ...quiet, mode: "lines", line: { color: "#C5CDD6", width: 1 } };
  const titles = {
    ...flat([[0, -1.25, -1.15], [-1.25, 0, -1.15], [-1.2, 1.2, 0]]),
    ...quiet,
    mode: "text",
    text: axes.map(({ title }) => title.text),
    cliponaxis: false,
  };
  const clouds = data.map(({ z, ...trace }) => {
    const points = z.map((_, i) => [trace.x[i], trace.y[i], z[i]].map((v, a) => axes[a].unit(v)));
    const inside = points.map((point) => (point.every((v) => Math.abs(v) <= 1) ? point : gap));
    return { ...trace, type: "scatter", ...flat(inside) };
  });
  const bare = { visible: false, fixedrange: true, range: [-1.75, 1.75] };
  const { scene, ...rest } = layout;
  return {
    data: [cube, ...clouds, titles],
    layout: { ...rest, xaxis: { ...bare, range: [-1.95, 1.75] }, yaxis: { ...bare }, dragmode: false },
  };
}

function turnable(box, show) {
  const view = { turn: 0.5, tilt: 0.4 };
  let frame;
  box.onpointerdown = (event) => box.setPointerCapture(event.pointerId);
  box.onpointermove = (event) => {
    if (!event.buttons) return;
    view.turn += event.movementX / 150;
    view.tilt += event.movementY / 150;
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(() => show(view));
  };
  return show(view);
}

// Zooming is offered where the ticks can follow it, and never to a finger, which means to scroll.
function canZoom({ xaxis, yaxis }) {
  const isFixed = (axis) => axis.tickvals || axis.dtick || axis.type === "category" || axis.visible === false;
  return !isFixed(xaxis) && !isFixed(yaxis) && !matchMedia("(pointer: coarse)").matches;
}

// The widest layout that fits. If none does, the chart scrolls sideways, though not on paper.
function layoutFor(box, layouts) {
  const room = box.clientWidth;
  const [least, chosen] = layouts.find(([px]) => px <= room) ?? layouts.at(-1);
  const layout = structuredClone(chosen);
  const width = document.body.classList.contains("printing") ? room : Math.max(room, least);
  const legend = { ...layout.legend, maxheight: 2000 };
  const showlegend = "legendNearby" in box.dataset ? false : layout.showlegend;
  return { ...layout, width, legend, showlegend, template: theme, dragmode: canZoom(layout) && "zoom" };
}

// Always from nothing: after a mere change of width, Plotly keeps the old room for the legend.
function draw(box) {
  const { data, layouts } = figures[box.dataset.name];
  const layout = layoutFor(box, layouts);
  const [whole, svg] = box.parentElement.querySelectorAll("button");
  const plot = (height) => {
    box.style.height = `${height}px`;
    const figure = structuredClone({ data, layout: { ...layout, height } });
    if (!layout.scene) return Plotly.newPlot(box, figure.data, figure.layout, config);
    return turnable(box, (view) => Plotly.react(box, { ...projected(figure, view), config }));
  };
  box.dataset.width = box.clientWidth;
  box.classList.toggle("scrolls", layout.width > box.clientWidth);
  let drawn = plot(layout.height);
  // A legend of several lines gets room of its own, or it would squeeze the data.
  const extra = box.querySelector(".legend .bg")?.getAttribute("height") - 30;
  if (extra > 0 && layout.legend.orientation !== "v") drawn = plot(layout.height + Math.ceil(extra));
  whole.hidden = true;
  whole.onclick = () => draw(box);
  box.on("plotly_relayout", (change) => (whole.hidden = !Object.keys(change).some((key) => key.endsWith("[0]"))));
  svg.onclick = () =>
    Plotly.downloadImage(
      { data: box.data, layout: { ...box.layout, showlegend: layouts[0][1].showlegend } },
      { format: "svg", filename: box.dataset.name, width: box.layout.width, height: box.layout.height },
    );
  return drawn;
}

// Links lead nowhere in a copy that travels alone.
function unlink(page) {
  page.querySelectorAll(".reports").forEach((bar) => bar.remove());
  page.querySelectorAll(".others a").forEach((link) => link.removeAttribute("href"));
}

// A page on disk may not read the shared script's file, but the function in it knows its own text.
function saveAsOneFile(page) {
  unlink(page);
  const script = page.querySelector("script[src]");
  script?.removeAttribute("src");
  script?.append(`(${loadPlotly})();`);
  page.querySelector("#listing")?.remove();
  const file = new Blob([`<!DOCTYPE html>\n${page.outerHTML}`], { type: "text/html" });
  const link = { href: URL.createObjectURL(file), download: `${document.title}.html` };
  Object.assign(document.createElement("a"), link).click();
}

const oneFile = document.getElementById("one-file");
if (oneFile) {
  const undrawn = document.documentElement.cloneNode(true);
  oneFile.onclick = () => saveAsOneFile(undrawn.cloneNode(true));
}
if (!window.Plotly) {
  unlink(document);
  document.body.classList.add("without-plotly");
  const why = document.querySelector("[data-if-missing]")?.dataset.ifMissing;
  const note = Object.assign(document.createElement("p"), { className: "note", textContent: why });
  if (why) document.querySelector(".title").after(note);
}

const boxes = window.Plotly ? [...document.querySelectorAll(".chart")] : [];
const isStale = (box) => box.clientWidth && box.clientWidth !== Number(box.dataset.width);

// One chart at a time, so that the page can be read and scrolled meanwhile.
let isDrawing = false;
async function drawStale() {
  if (isDrawing || matchMedia("print").matches) return;
  isDrawing = true;
  delete document.body.dataset.drawn;
  for (let box; (box = boxes.find(isStale)); ) {
    try {
      await draw(box);
    } catch (error) {
      reportError(error); // the other charts are still worth having
    }
    await new Promise((resume) => setTimeout(resume));
  }
  isDrawing = false;
  document.body.dataset.drawn = "all";
}

addEventListener("resize", drawStale);
// Paper has one fixed width, whatever the window's, and does not wait.
addEventListener("beforeprint", () => {
  document.body.classList.add("printing");
  boxes.filter((box) => isStale(box) || box.matches(".scrolls")).forEach(draw);
});
addEventListener("afterprint", () => {
  document.body.classList.remove("printing");
  setTimeout(drawStale);
});
drawStale();
