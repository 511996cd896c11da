"use strict";
(() => {
  const site = document.body.dataset;
  const each = (selector, action) => document.querySelectorAll(selector).forEach(action);

  async function ask(url, method = "GET", body = undefined) {
    const answer = await fetch(url, { method, body, headers: { Accept: "application/json" } }).catch(() => null);
    const json = await answer?.json().catch(() => null);
    if (!answer?.ok) throw new Error(json?.error ?? site.lost);
    return json;
  }

  // The server keeps every run's progress, so a reloaded page just asks again.
  async function follow(boxes) {
    const runs = await ask(site.progress).catch(() => null);
    for (const box of boxes) {
      const run = runs ? runs[box.dataset.run] : { stage: site.lost, share: 0, seconds: null };
      if (!run) return location.reload();
      const bar = box.querySelector("progress");
      if (run.share === null && run.seconds !== null) bar.removeAttribute("value");
      else bar.value = run.share ?? 0;
      const clock = `${Math.floor(run.seconds / 60)}:${String(run.seconds % 60).padStart(2, "0")}`;
      box.querySelector(".elapsed").textContent = run.seconds === null ? "" : clock;
      box.querySelector(".stage").textContent = run.stage;
    }
    setTimeout(follow, runs ? 400 : 3000, boxes);
  }

  function another(field) {
    const controls = field.querySelector(".controls");
    const added = controls.appendChild(controls.lastElementChild.cloneNode(true));
    added.value = "";
    return added;
  }

  async function send(field, files, bar) {
    const listed = files.map((file) => [file.name, file.size]);
    const about = JSON.stringify({ command: field.closest("form").dataset.command, field: field.dataset.field, files: listed });
    const { url, piece } = await ask(site.uploads, "POST", about);
    Object.assign(bar, { hidden: false, value: 0, max: files.reduce((sum, file) => sum + file.size, 1) });
    for (const [index, file] of files.entries()) {
      for (let offset = 0; offset < file.size; offset += piece) {
        const part = file.slice(offset, offset + piece);
        await ask(`${url}/${index}/${offset}`, "PUT", part);
        bar.value += part.size;
      }
    }
    return (await ask(url, "POST", about)).offers;
  }

  // An upload takes the place of an empty choice, or else of the only one that the field can have.
  function choose(field, [value, label]) {
    const lists = [...field.querySelectorAll("select")];
    lists.forEach((list) => list.add(new Option(label, value), 1));
    const adds = field.querySelector("[data-another]") && field.dataset.field !== "current";
    (lists.find((list) => !list.value) ?? (adds ? another(field) : lists[0])).value = value;
  }

  let uploading = 0;
  async function upload(field, files) {
    const [bar, fault] = ["progress", ".fault"].map((selector) => field.querySelector(selector));
    const start = field.closest("form").querySelector(".actions button");
    fault.textContent = "";
    start.disabled = ++uploading > 0;
    try {
      (await send(field, files, bar)).forEach((offer) => choose(field, offer));
    } catch (error) {
      fault.textContent = error.message;
    }
    bar.hidden = true;
    start.disabled = --uploading > 0;
  }
  addEventListener("beforeunload", (event) => uploading && event.preventDefault());

  each("input[type=file]", (input) => {
    const field = input.closest(".field");
    const take = (files) => files.length && upload(field, [...files].slice(0, input.multiple ? undefined : 1));
    input.onchange = () => {
      take(input.files);
      input.value = "";
    };
    for (const type of ["dragover", "dragleave", "drop"]) {
      field.addEventListener(type, (event) => {
        event.preventDefault();
        field.classList.toggle("dropping", type === "dragover");
        if (type === "drop") take(event.dataTransfer.files);
      });
    }
  });
  each("[data-another]", (button) => (button.onclick = () => another(button.closest(".field")).focus()));
  each("form[data-confirm]", (form) => (form.onsubmit = () => confirm(form.dataset.confirm)));
  each(".filters select", (list) => (list.onchange = () => list.form.requestSubmit()));
  each("form.listing", (form) => {
    form.onformdata = ({ formData }) => [...formData].forEach(([name, value]) => value || formData.delete(name));
  });
  each("[data-copy]", (button) => {
    button.onclick = async () => {
      await navigator.clipboard.writeText(button.previousElementSibling.textContent);
      button.textContent = button.dataset.copy;
    };
  });
  const boxes = document.querySelectorAll("[data-run]");
  if (boxes.length) follow(boxes);
})();
