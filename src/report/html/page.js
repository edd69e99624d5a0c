// @ts-check
"use strict";

/** @param {HTMLTableElement} table */
function makeSortable(table) {
  const headers = [...table.rows[0].cells];
  headers.forEach((header, column) => {
    header.addEventListener("click", () => {
      const sign = header.ariaSort === "descending" ? 1 : -1;
      headers.forEach((each) => each.removeAttribute("aria-sort"));
      header.ariaSort = sign > 0 ? "ascending" : "descending";
      /** @param {HTMLTableRowElement} row */
      const key = (row) => row.cells[column].dataset.key ?? "";
      const rows = [...table.tBodies[0].rows].sort((a, b) => {
        const [one, other] = [key(a), key(b)];
        // Empty cells go last in either direction.
        if (!one || !other) return Number(!one) - Number(!other);
        return sign * (Number(one) - Number(other) || one.localeCompare(other));
      });
      table.tBodies[0].append(...rows);
    });
  });
}

/** @param {Element} section */
function makeZoomable(section) {
  const box = /** @type {HTMLElement} */ (section.querySelector(".frames"));
  const status = /** @type {HTMLOutputElement} */ (section.querySelector("output"));
  const search = /** @type {HTMLInputElement} */ (section.querySelector("input"));
  const frames = [...box.querySelectorAll("button")].map((button) => {
    const start = Number(button.dataset.start);
    return { button, start, end: start + Number(button.dataset.width), depth: Number(button.dataset.depth) };
  });
  /** @typedef {{start: number, end: number}} Stretch */
  /** @type {(one: Stretch, other: Stretch) => boolean} */
  const overlap = (one, other) => Math.min(one.end, other.end) - Math.max(one.start, other.start) > 1e-5;

  /** @param {Stretch} view */
  function zoom(view) {
    for (const frame of frames) {
      const [start, end] = [Math.max(frame.start, view.start), Math.min(frame.end, view.end)];
      frame.button.hidden = !overlap(frame, view);
      frame.button.style.left = `${(100 * (start - view.start)) / (view.end - view.start)}%`;
      frame.button.style.width = `${(100 * (end - start)) / (view.end - view.start)}%`;
    }
  }
  const reset = () => zoom({ start: 0, end: 1 });

  frames.forEach((frame, index) => {
    // One tab stop for the whole graph; the arrow keys do the rest.
    frame.button.tabIndex = index === 0 ? 0 : -1;
    frame.button.addEventListener("click", () => zoom(frame));
    frame.button.addEventListener("mouseenter", () => (status.value = frame.button.title));
    frame.button.addEventListener("focus", () => {
      frames.forEach((each) => (each.button.tabIndex = each === frame ? 0 : -1));
      status.value = frame.button.title;
    });
    frame.button.addEventListener("keydown", (event) => {
      /** @param {number} step */
      const row = (step) => frames.filter((each) => !each.button.hidden && each.depth === frame.depth + step);
      const target = {
        ArrowUp: row(-1).find((each) => overlap(each, frame)),
        ArrowDown: row(1).find((each) => overlap(each, frame)),
        ArrowLeft: row(0).findLast((each) => each.start < frame.start),
        ArrowRight: row(0).find((each) => each.start > frame.start),
      }[event.key];
      if (event.key === "Escape") reset();
      if (event.key.startsWith("Arrow")) event.preventDefault();
      target?.button.focus();
    });
  });
  section.querySelector(".reset")?.addEventListener("click", reset);

  search.addEventListener("input", () => {
    const wanted = search.value.trim().toLowerCase();
    let [share, covered] = [0, 0];
    for (const frame of frames) {
      const matches = wanted !== "" && (frame.button.textContent ?? "").toLowerCase().includes(wanted);
      frame.button.classList.toggle("match", matches);
      // A match inside another match is already counted.
      if (matches && frame.end > covered + 1e-5) [share, covered] = [share + frame.end - frame.start, frame.end];
    }
    box.classList.toggle("searching", wanted !== "");
    status.value = wanted ? `${(100 * share).toFixed(1)}% matches` : "";
  });
}

function openLinked() {
  const target = document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
}

document.querySelectorAll("table.sortable").forEach((table) => makeSortable(/** @type {HTMLTableElement} */ (table)));
document.querySelectorAll(".flame").forEach(makeZoomable);
addEventListener("hashchange", openLinked);
openLinked();
