// @ts-check
"use strict";

const commitList = /** @type {HTMLElement} */ (document.getElementById("commits"));
const commits = (commitList.textContent ?? "").split("\n").slice(0, -1);

/** @param {Element} figure */
function makeInspectable(figure) {
  const chart = /** @type {SVGSVGElement} */ (figure.querySelector("svg"));
  const status = /** @type {HTMLOutputElement} */ (figure.querySelector("output"));
  const [left, width] = [Number(chart.dataset.left), Number(chart.dataset.width)];
  const unit = chart.dataset.unit ?? "";
  /** @param {number} place */
  const x = (place) => left + (width * (place + 0.5)) / commits.length;
  /** @type {number[][] | undefined} */
  let parsed;
  // Most charts of a long history are never looked at.
  const points = () => (parsed ??= (chart.dataset.points ?? "").split(" ").map((each) => each.split(":").map(Number)));
  let current = Infinity;

  /** @param {number} wanted */
  function show(wanted) {
    current = Math.max(0, Math.min(wanted, points().length - 1));
    const [place, value] = points()[current];
    const [id, ...about] = commits[place].split(" ");
    const name = document.createElement(commitList.dataset.url ? "a" : "code");
    name.textContent = id.slice(0, 7);
    if (name instanceof HTMLAnchorElement) name.href = commitList.dataset.url + id;
    status.replaceChildren(`${value.toLocaleString("en", { maximumFractionDigits: 15 })}${unit} at `, name, ` ${about.join(" ")}`);
    chart.querySelector(".cursor")?.setAttribute("d", `M${x(place)} 0V160`);
  }

  chart.addEventListener("pointermove", (event) => {
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(chart.getScreenCTM()?.inverse()).x;
    const distances = points().map(([place]) => Math.abs(x(place) - at));
    show(distances.indexOf(Math.min(...distances)));
  });
  chart.onfocus = () => show(current);
  chart.addEventListener("keydown", (event) => {
    const wanted = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: Infinity }[event.key];
    if (wanted === undefined) return;
    event.preventDefault();
    show(wanted);
  });
}

document.querySelectorAll("figure.history").forEach(makeInspectable);
