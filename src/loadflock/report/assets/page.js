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
    layout: { ...rest, xaxis: { ...bare }, yaxis: { ...bare }, dragmode: false },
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

function draw(box) {
  const figure = figures[box.dataset.name];
  const legend = "legendNearby" in box.dataset ? { showlegend: false } : {};
  const show = ({ data, layout }) =>
    Plotly.react(box, data, { ...layout, ...legend, template: theme, width: box.clientWidth }, config);
  box.parentElement.querySelector("button").onclick = () =>
    Plotly.downloadImage(
      { data: box.data, layout: { ...box.layout, showlegend: figure.layout.showlegend } },
      { format: "svg", filename: box.dataset.name, width: box.clientWidth, height: box.clientHeight },
    );
  return figure.layout.scene ? turnable(box, (view) => show(projected(figure, view))) : show(figure);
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

const waiting = window.Plotly ? [...document.querySelectorAll(".chart")] : [];

function fit() {
  for (const box of document.querySelectorAll(".js-plotly-plot")) {
    const width = box.clientWidth;
    if (width && width !== box.layout.width) Plotly.relayout(box, { width });
  }
}

// Paper has one fixed width, whatever the window's.
function layOut(printing) {
  document.body.classList.toggle("printing", printing);
  waiting.splice(0).forEach(draw);
  fit();
}
addEventListener("resize", () => matchMedia("print").matches || fit());
addEventListener("beforeprint", () => layOut(true));
addEventListener("afterprint", () => layOut(false));

// One chart at a time, so that the page can be read and scrolled meanwhile.
(async () => {
  while (waiting.length) {
    await draw(waiting.shift());
    await new Promise((resume) => setTimeout(resume));
  }
  document.body.dataset.drawn = "all";
})();
