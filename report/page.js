// Draws the plots. A lane has a mean, and maybe a peak, for each equal part of the run; null is
// time that was not measured. Names are only ever set as text.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const root = document.getElementById("plots");
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555", "#7a4fd0"];
const HEAT = [[255, 247, 220], [253, 174, 97], [200, 50, 70], [60, 15, 90]];
const ACTIVITY = [[120, 175, 225], [213, 94, 0]];
const CURVES = [[190, 205, 225], [20, 60, 120]];
const LEFT = 190, RIGHT = 14, TOP = 8, AXIS = 22, INK = "#566070", GRID = "#e1e5eb";
const view = { from: 0, to: 1 }; // as shares of the run
const panels = [];

function add(parent, tag, text = "", className = "") {
    return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function addKey(heading, text, background) {
    const key = add(heading, "span", "", "key");
    add(key, "i").style.background = background;
    key.append(text);
}

const short = (number) => String(Number(number.toPrecision(4)));
const highest = (lanes) => lanes.reduce((most, lane) => Math.max(most, ...lane.peak), 0);
const gradient = (scale) => `linear-gradient(90deg,${scale.map((colour) => `rgb(${colour})`)})`;

function shade(scale, share) {
    const at = Math.min(Math.max(share, 0), 1) * (scale.length - 1);
    const i = Math.min(Math.floor(at), scale.length - 2);
    return `rgb(${scale[i].map((part, c) => Math.round(part + (at - i) * (scale[i + 1][c] - part)))})`;
}

function ticks(from, to, most) {
    const power = 10 ** Math.floor(Math.log10((to - from) / most));
    const step = power * [1, 2, 5, 10].find((factor) => (to - from) / (power * factor) <= most);
    const first = Math.ceil(from / step), count = Math.floor(to / step) - first + 1;
    return Array.from({ length: count }, (_, i) => Number(((first + i) * step).toPrecision(9)));
}

// The mean and the peak of what lies under one of `width` pixels, or null.
function under(lane, x, width) {
    const bin = (pixel) => (view.from + (pixel / width) * (view.to - view.from)) * lane.mean.length;
    const first = Math.floor(bin(x)), end = Math.max(first + 1, Math.floor(bin(x + 1)));
    let sum = 0, count = 0, peak = 0;
    for (let i = first; i < Math.min(end, lane.mean.length); i++) {
        if (lane.mean[i] === null) continue;
        sum += lane.mean[i];
        count++;
        peak = Math.max(peak, lane.peak[i] ?? 0);
    }
    return count ? { mean: sum / count, peak } : null;
}

function begin(canvas, height) {
    const ratio = window.devicePixelRatio;
    canvas.style.height = `${TOP + height + AXIS}px`;
    canvas.width = canvas.clientWidth * ratio;
    canvas.height = canvas.clientHeight * ratio;
    const pen = canvas.getContext("2d");
    pen.scale(ratio, ratio);
    pen.translate(LEFT, TOP);
    pen.font = "11px system-ui, sans-serif";
    pen.textBaseline = "middle";
    return { pen, width: Math.max(canvas.clientWidth - LEFT - RIGHT, 1), height };
}

function label(pen, text, x, y, align) {
    pen.fillStyle = INK;
    pen.textAlign = align;
    pen.fillText(text, x, y, LEFT - 8);
}

function drawAcross({ pen, width, height }, from, to, unit) {
    for (const tick of ticks(from, to, 10)) {
        const x = ((tick - from) / (to - from)) * width;
        pen.fillStyle = INK;
        pen.fillRect(x, height, 1, 4);
        label(pen, `${tick} ${unit}`, x, height + 13, x > width - 20 ? "right" : "center");
    }
}

function drawUp({ pen, width, height }, top, unit) {
    for (const tick of ticks(0, top, 6)) {
        pen.fillStyle = GRID;
        pen.fillRect(0, height * (1 - tick / top), width, 1);
        label(pen, `${tick} ${unit}`, -6, height * (1 - tick / top), "right");
    }
}

function drawLines(area, lanes, unit) {
    const { pen, width, height } = area, top = 1.05 * highest(lanes) || 1;
    const y = (value) => height * (1 - value / top);
    drawUp(area, top, unit);
    lanes.forEach((lane, i) => {
        pen.strokeStyle = pen.fillStyle = COLOURS[i];
        pen.globalAlpha = 0.35;
        pen.beginPath();
        for (let x = 0, joined = false; x < width; x++) {
            const value = under(lane, x, width);
            if (value) {
                pen.fillRect(x, y(value.peak), 1, y(value.mean) - y(value.peak));
                pen[joined ? "lineTo" : "moveTo"](x, y(value.mean));
                pen.lineTo(x + 1, y(value.mean));
            }
            joined = value !== null;
        }
        pen.globalAlpha = 1;
        pen.stroke();
    });
}

function drawStrips({ pen, width, height }, lanes, colour) {
    const step = height / lanes.length, every = Math.ceil(11 / step);
    lanes.forEach((lane, i) => {
        for (let x = 0; x < width; x++) {
            const value = under(lane, x, width);
            if (!value) continue;
            pen.fillStyle = colour(value);
            pen.fillRect(x, i * step, 1, step - 1);
        }
        if (i % every === 0) label(pen, lane.name, -6, (i + 0.5) * step, "right");
    });
}

function draw() {
    for (const panel of panels) panel();
    root.dataset.view = `${view.from} ${view.to}`;
}

function show(from, span) {
    const kept = Math.min(Math.max(span, 1 / 512), 1);
    view.from = Math.min(Math.max(from, 0), 1 - kept);
    view.to = view.from + kept;
    draw();
}

// The wheel zooms, dragging moves, and the pointer reads values off.
function listen(canvas, describe) {
    const width = () => canvas.clientWidth - LEFT - RIGHT, span = () => view.to - view.from;
    const share = (event) => Math.min(Math.max((event.offsetX - LEFT) / width(), 0), 1);
    canvas.onwheel = (event) => {
        event.preventDefault();
        const next = Math.max(span() * (event.deltaY < 0 ? 0.8 : 1.25), 1 / 512);
        show(view.from + share(event) * (span() - next), next);
    };
    canvas.onpointermove = (event) => {
        if (event.buttons) show(view.from - (event.movementX / width()) * span(), span());
        const time = (view.from + share(event) * span()) * data.seconds;
        const read = (lane) => under(lane, share(event) * (width() - 1), width());
        tip.textContent = [`${short(time)} s`, ...describe(read, event.offsetY - TOP)].join("\n");
        tip.hidden = false;
        tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
        tip.style.top = `${event.clientY + 14}px`;
    };
    canvas.onpointerleave = () => (tip.hidden = true);
}

function describeLane(lane, value, unit) {
    const peak = value && lane.peak.length ? `, peak ${short(value.peak)}` : "";
    return `${lane.name}: ${value ? `${short(value.mean)} ${unit}${peak}` : "no data"}`;
}

function addTimed(height, paint, describe) {
    const canvas = add(root, "canvas", "", "timed");
    listen(canvas, describe);
    panels.push(() => {
        const area = begin(canvas, height);
        paint(area);
        drawAcross(area, view.from * data.seconds, view.to * data.seconds, "s");
    });
}

function addLines(title, lanes, unit) {
    if (!lanes.length) return;
    const heading = add(root, "h3", title);
    lanes.forEach((lane, i) => addKey(heading, lane.name, COLOURS[i]));
    addTimed(150, (area) => drawLines(area, lanes, unit),
        (read) => lanes.map((lane) => describeLane(lane, read(lane), unit)));
}

function addStrips(title, lanes, unit, key, scale, share) {
    if (!lanes.length) return;
    addKey(add(root, "h3", title), key, gradient(scale));
    const step = lanes.length > 24 ? 7 : 12;
    addTimed(step * lanes.length, (area) => drawStrips(area, lanes, (value) => shade(scale, share(value))),
        (read, y) => lanes.filter((_, i) => i === Math.floor(y / step))
            .map((lane) => describeLane(lane, read(lane), unit)));
}

function drawCurves(canvas) {
    const area = begin(canvas, 240), { pen, width, height } = area;
    const points = [...data.curves.flatMap((curve) => curve.points), ...data.spots];
    const [right, top] = [0, 1].map((i) => 1.04 * points.reduce((most, p) => Math.max(most, p[i]), 0));
    const at = (point) => [(point[0] / right) * width, height * (1 - point[1] / top)];
    drawUp(area, top, "ns");
    drawAcross(area, 0, right, "GB/s");
    data.curves.forEach((curve, i) => {
        pen.strokeStyle = shade(CURVES, i / Math.max(data.curves.length - 1, 1));
        pen.beginPath();
        for (const point of curve.points) pen.lineTo(...at(point));
        pen.stroke();
    });
    const longest = data.spots.reduce((most, spot) => Math.max(most, spot[2]), 0);
    pen.fillStyle = `${COLOURS[1]}99`;
    for (const spot of data.spots) {
        pen.beginPath();
        pen.arc(...at(spot), 1.5 + 6 * Math.sqrt(spot[2] / longest), 0, 2 * Math.PI);
        pen.fill();
    }
}

const tip = Object.assign(add(document.body, "div"), { id: "tip", hidden: true });
const named = (lanes, what) => lanes.map((lane) => ({ ...lane, name: `${lane.name} ${what}` }));
const hottest = highest(data.channels);

add(root, "h2", "Over time");
const hint = add(root, "p", "", "hint");
add(hint, "button", "Whole run").onclick = () => show(0, 1);
hint.append("Scroll on a plot to zoom, and drag to move. Lines are means, with peaks shaded above them.");
addLines("Memory bandwidth of a socket", data.bandwidth, "GB/s");
addLines("Power of a socket", [...named(data.package, "package"), ...named(data.dram, "DRAM")], "W");
addStrips("Ranks", data.activity, "% not computing", "computing to communicating", ACTIVITY,
    (value) => value.mean / 100);
addStrips("Channels", data.channels, "GB/s", `0 to ${short(hottest)} GB/s, at peak`, HEAT,
    (value) => value.peak / (hottest || 1));
if (data.curves) {
    const heading = add(root, "h3", "Samples on the bandwidth-latency curves");
    addKey(heading, `${data.curves[0].reads} to ${data.curves.at(-1).reads} % reads`, gradient(CURVES));
    addKey(heading, "samples, larger for more time", COLOURS[1]);
    const canvas = add(root, "canvas");
    panels.push(() => drawCurves(canvas));
}
window.onresize = draw;
draw();
